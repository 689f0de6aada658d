//! Services and Ingresses.

use super::common::{IP_ADDRESS, PORT, namespaced_metadata};
use crate::typed::field::*;
use crate::typed::kind::{Kind, Retired, minutes};
use crate::typed::neg;
use crate::value::Value;

pub fn service() -> Kind {
    let is_load_balancer = |spec: &Value| spec["type"].as_str() == Some("LoadBalancer");
    let client_ip = block("client_ip", vec![int("timeout_seconds").or_computed().check(Check::Between(1, 86400))]);
    let spec = vec![
        string("type").choice(&["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"]),
        string("selector").map(),
        blocks("port", service_port()),
        string("cluster_ip").api("clusterIP").or_computed().replaces(),
        string("cluster_ips").list().api("clusterIPs").or_computed().replaces(),
        string("external_ips").set().api("externalIPs").check(IP_ADDRESS),
        string("external_name"),
        string("ip_families").list().or_computed().one_of(&["IPv4", "IPv6"]),
        string("ip_family_policy").or_computed().one_of(&["SingleStack", "PreferDualStack", "RequireDualStack"]),
        string("external_traffic_policy").or_computed().one_of(&["Cluster", "Local"]),
        string("internal_traffic_policy").or_computed().one_of(&["Cluster", "Local"]),
        flag("publish_not_ready_addresses").default(false),
        string("session_affinity").choice(&["None", "ClientIP"]),
        block("session_affinity_config", vec![client_ip.api("clientIP").or_computed()]).or_computed(),
        flag("allocate_load_balancer_node_ports").default(true).always().only_if(is_load_balancer),
        string("load_balancer_class").only_if(is_load_balancer).replaces(),
        string("load_balancer_ip").api("loadBalancerIP").check(IP_ADDRESS),
        string("load_balancer_source_ranges").set(),
        int("health_check_node_port").or_computed().check(PORT).replaces(),
    ];
    let fields = vec![
        namespaced_metadata(),
        block("spec", spec).required(),
        status(vec![string("ip"), string("ip_mode"), string("hostname")]),
        string(neg::ATTRIBUTE).map().computed(),
    ];
    Kind {
        schema_version: 1,
        create_timeout: minutes(10),
        planned: neg::plan,
        shown: neg::show,
        ..Kind::new("v1", "Service", fields)
    }
    .awaited_once(flag("wait_for_load_balancer").default(true))
}

fn service_port() -> Vec<Field> {
    vec![
        string("name"),
        int("port").required().check(PORT),
        string("protocol").choice(&["TCP", "UDP", "SCTP"]),
        string("app_protocol"),
        int_or_string("target_port").or_computed(),
        int("node_port").or_computed().check(PORT),
    ]
}

pub fn ingress() -> Kind {
    let service = vec![string("name").required(), block("port", vec![int("number"), string("name")]).required()];
    let resource = ["api_group", "kind", "name"].map(|name| string(name).required()).to_vec();
    let backend = vec![block("service", service), block("resource", resource)];
    let path_type = string("path_type").choice(&["ImplementationSpecific", "Prefix", "Exact"]);
    let http = http(vec![string("path"), path_type, block("backend", backend.clone())]);
    routes("networking.k8s.io/v1", string("ingress_class_name").or_computed(), block("default_backend", backend), http)
}

pub fn ingress_beta() -> Kind {
    let backend = block("backend", vec![string("service_name"), int_or_string("service_port").or_computed()]);
    let http = http(vec![string("path"), backend.clone()]).required();
    let kind = routes("extensions/v1beta1", string("ingress_class_name"), backend, http);
    Kind { retired: Some(Retired::MoveTo("kubernetes_ingress_v1")), schema_version: 1, has_identity: false, ..kind }
}

fn http(path: Vec<Field>) -> Field {
    block("http", vec![blocks("path", path).required()])
}

fn routes(api_version: &'static str, class: Field, default_backend: Field, http: Field) -> Kind {
    let tls = blocks("tls", vec![string("hosts").list(), string("secret_name")]);
    let spec = vec![class, default_backend, blocks("rule", vec![string("host"), http]), tls];
    let fields =
        vec![namespaced_metadata(), block("spec", spec).required(), status(vec![string("ip"), string("hostname")])];
    Kind::new(api_version, "Ingress", fields).awaited_once(flag("wait_for_load_balancer"))
}

fn status(address: Vec<Field>) -> Field {
    block("status", vec![block("load_balancer", vec![blocks("ingress", address)]).required()]).computed()
}
