# A pod spec that the sandbox can run. It takes the place of each line `# POD` in everything.tf.
service_account_name             = kubernetes_service_account_v1.it.metadata[0].name
termination_grace_period_seconds = 0
node_selector                    = { "kubernetes.io/hostname" = "sim-node" }
image_pull_secrets { name = "registry" }
host_aliases {
  ip        = "192.0.2.1"
  hostnames = ["a.test", "b.test"]
}
dns_config {
  searches = ["shop.test"]
  option {
    name  = "ndots"
    value = "2"
  }
  option { name = "edns0" }
}
security_context {
  run_as_user         = 0
  fs_group            = 2000
  supplemental_groups = [30, 4, 100]
  seccomp_profile { type = "RuntimeDefault" }
  sysctl {
    name  = "kernel.shm_rmid_forced"
    value = "0"
  }
}
toleration {
  key                = "node.kubernetes.io/unreachable"
  operator           = "Exists"
  effect             = "NoExecute"
  toleration_seconds = 0
}
affinity {
  node_affinity {
    required_during_scheduling_ignored_during_execution {
      node_selector_term {
        match_expressions {
          key      = "zone"
          operator = "NotIn"
          values   = ["a", "b", "c", "d"]
        }
      }
    }
  }
  pod_anti_affinity {
    preferred_during_scheduling_ignored_during_execution {
      weight = 10
      pod_affinity_term {
        topology_key = "kubernetes.io/hostname"
        namespaces   = ["x", "y", "z"]
        label_selector { match_labels = { app = "other" } }
      }
    }
  }
}
topology_spread_constraint {
  topology_key       = "kubernetes.io/hostname"
  when_unsatisfiable = "ScheduleAnyway"
  label_selector { match_labels = { app = "other" } }
}
init_container {
  name    = "prepare"
  image   = "sim/ok"
  command = ["true"]
}
container {
  name        = "main"
  image       = var.round < 3 ? "sim/ok:1" : "sim/ok:2"
  args        = ["--listen", "", ":80"]
  working_dir = "/srv"
  port {
    name           = "http"
    container_port = 8080
  }
  dynamic "env" {
    for_each = var.round < 3 ? { DOOMED = "1", EMPTY = "" } : { EMPTY = "" }
    content {
      name  = env.key
      value = env.value
    }
  }
  env {
    name = "PASSWORD"
    value_from {
      secret_key_ref {
        name = "it"
        key  = "password"
      }
    }
  }
  env {
    name = "POD"
    value_from {
      field_ref { field_path = "metadata.name" }
    }
  }
  env {
    name = "CPU"
    value_from {
      resource_field_ref {
        resource = "limits.cpu"
        divisor  = "0.001"
      }
    }
  }
  env_from {
    prefix = "APP_"
    config_map_ref { name = "it" }
  }
  resources {
    limits   = { cpu = "0.5", memory = "0.125Gi" }
    requests = { cpu = "1m", memory = "1024Ki" }
  }
  liveness_probe {
    initial_delay_seconds = 3
    dynamic "http_get" {
      for_each = var.round < 3 ? ["http"] : []
      content {
        path = "/live"
        port = http_get.value
        http_header {
          name  = "X-Probe"
          value = "1"
        }
      }
    }
    dynamic "tcp_socket" {
      for_each = var.round < 3 ? [] : [8080]
      content { port = tcp_socket.value }
    }
  }
  startup_probe {
    exec { command = ["true"] }
  }
  lifecycle {
    pre_stop {
      exec { command = ["sleep", "1"] }
    }
  }
  security_context {
    read_only_root_filesystem = true
    capabilities { drop = ["ALL"] }
  }
  volume_mount {
    name       = "settings"
    mount_path = "/etc/app"
    read_only  = true
  }
  volume_mount {
    name       = "scratch"
    mount_path = "/tmp"
    sub_path   = "main"
  }
}
volume {
  name = "settings"
  config_map {
    name         = "it"
    default_mode = "0440"
    items {
      key  = "kept"
      path = "kept.txt"
      mode = "0400"
    }
  }
}
volume {
  name = "scratch"
  empty_dir {}
}
volume {
  name = "mixed"
  projected {
    sources {
      secret { name = "it" }
    }
    sources {
      service_account_token { path = "token" }
    }
    sources {
      downward_api {
        items {
          path = "labels"
          field_ref { field_path = "metadata.labels" }
        }
      }
    }
  }
}
