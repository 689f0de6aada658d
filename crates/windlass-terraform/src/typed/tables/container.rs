//! A container of a pod template.

use super::common::PORT;
use crate::typed::field::*;

pub fn container() -> Vec<Field> {
    vec![
        string("name").required(),
        string("image"),
        string("image_pull_policy").or_computed(),
        string("command").list(),
        string("args").list(),
        string("working_dir"),
        blocks("env", variable()).api("env").apply_key(&["name"]),
        blocks("env_from", variable_source()).api("envFrom"),
        blocks("port", port()).apply_key(&["containerPort", "protocol"]),
        block("resources", vec![quantity("limits").map().or_computed(), quantity("requests").map().or_computed()])
            .or_computed(),
        block("liveness_probe", probe()),
        block("readiness_probe", probe()),
        block("startup_probe", probe()),
        block("lifecycle", vec![block("post_start", handler()).unlimited(), block("pre_stop", handler()).unlimited()]),
        block("security_context", security_context()),
        string("restart_policy").or_computed().one_of(&["Always"]),
        flag("stdin").default(false),
        flag("stdin_once").default(false),
        flag("tty").default(false),
        string("termination_message_path").default("/dev/termination-log"),
        string("termination_message_policy").or_computed().one_of(&["File", "FallbackToLogsOnError"]),
        blocks("volume_mount", volume_mount()),
        blocks("volume_device", vec![string("name").required(), string("device_path").required()]),
    ]
}

fn variable() -> Vec<Field> {
    let key_of = |name| block(name, vec![string("name"), string("key"), flag("optional").always()]);
    let sources = vec![
        key_of("config_map_key_ref"),
        key_of("secret_key_ref"),
        field_ref(),
        resource_field_ref(string("container_name")),
    ];
    vec![string("name").required(), string("value"), block("value_from", sources)]
}

fn variable_source() -> Vec<Field> {
    let all_of = |name| block(name, vec![string("name").required(), flag("optional").always()]);
    vec![string("prefix"), all_of("config_map_ref"), all_of("secret_ref")]
}

pub fn field_ref() -> Field {
    block("field_ref", vec![string("api_version").default("v1"), string("field_path")])
}

pub fn resource_field_ref(container_name: Field) -> Field {
    block("resource_field_ref", vec![container_name, string("resource").required(), quantity("divisor").default("1")])
}

fn port() -> Vec<Field> {
    vec![
        string("name"),
        int("container_port").required().check(PORT),
        string("protocol").choice(&["TCP", "UDP", "SCTP"]),
        string("host_ip").api("hostIP"),
        int("host_port").check(PORT),
    ]
}

fn handler() -> Vec<Field> {
    let http_get = vec![
        string("scheme").choice(&["HTTP", "HTTPS"]),
        string("host"),
        int_or_string("port").check(PORT),
        string("path"),
        blocks("http_header", vec![string("name"), string("value").always()]),
    ];
    vec![
        block("exec", vec![string("command").list()]),
        block("http_get", http_get),
        block("tcp_socket", vec![int_or_string("port").required().check(PORT)]).unlimited(),
    ]
}

fn probe() -> Vec<Field> {
    let own = vec![
        block("grpc", vec![int("port").required().check(PORT), string("service").always()]).unlimited(),
        int("initial_delay_seconds"),
        int("period_seconds").default(10).at_least(1),
        int("timeout_seconds").default(1).at_least(1),
        int("success_threshold").default(1).at_least(1),
        int("failure_threshold").default(3).at_least(1),
    ];
    [handler(), own].concat()
}

fn volume_mount() -> Vec<Field> {
    vec![
        string("name").required(),
        string("mount_path").required(),
        flag("read_only").default(false),
        string("sub_path"),
        string("sub_path_expr"),
        string("mount_propagation").choice(&["None", "HostToContainer", "Bidirectional"]).implied(),
    ]
}

fn security_context() -> Vec<Field> {
    let own = vec![
        flag("allow_privilege_escalation").default(true).always(),
        flag("privileged").default(false).always(),
        flag("read_only_root_filesystem").default(false).always(),
        block("capabilities", vec![string("add").list(), string("drop").list()]),
    ];
    [process_security(), own].concat()
}

/// What both a pod's and a container's security context have.
pub fn process_security() -> Vec<Field> {
    let seccomp_profile = vec![
        string("type").choice(&["Unconfined", "RuntimeDefault", "Localhost"]),
        string("localhost_profile").default("").only_if(|profile| profile["type"].as_str() == Some("Localhost")),
    ];
    vec![
        int_string("run_as_user"),
        int_string("run_as_group"),
        flag("run_as_non_root").always(),
        block("seccomp_profile", seccomp_profile),
        block("se_linux_options", vec![string("user"), string("role"), string("type"), string("level")]),
    ]
}
