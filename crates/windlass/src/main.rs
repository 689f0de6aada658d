//! Infrastructure as code, with Kubernetes built in.

fn main() {}
