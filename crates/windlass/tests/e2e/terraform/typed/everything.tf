# Every typed resource and data source. Round 2 changes all but the pod templates, and round 3 changes those.
variable "name" {}
variable "round" { type = number }

locals {
  namespace   = kubernetes_namespace_v1.it.metadata[0].name
  first       = var.round == 1
  labels      = local.first ? { kept = "1", doomed = "1" } : { kept = "2" }
  annotations = local.first ? { "shop.test/doomed" = "1" } : null
}

resource "kubernetes_namespace_v1" "it" {
  metadata {
    name        = var.name
    labels      = local.labels
    annotations = local.annotations
  }
  wait_for_default_service_account = true
}

resource "kubernetes_config_map_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  data        = local.first ? { kept = "1", doomed = "1", empty = "" } : { kept = "2", empty = "" }
  binary_data = { blob = "AAH/" }
}

resource "kubernetes_secret_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  data        = local.first ? { password = "one", doomed = "1" } : { password = "two" }
  binary_data = { blob = "AAH/" }
}

resource "kubernetes_secret_v1" "unseen" {
  metadata {
    name        = "unseen"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  data_wo          = { password = "unseen-${local.first ? 1 : 2}" }
  data_wo_revision = local.first ? 1 : 2
}

resource "kubernetes_service_account_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  automount_service_account_token = local.first
  dynamic "image_pull_secret" {
    for_each = local.first ? ["kept", "doomed"] : ["kept"]
    content { name = image_pull_secret.value }
  }
  secret { name = "it" }
}

resource "kubernetes_service_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  spec {
    type                        = "LoadBalancer"
    selector                    = local.labels
    session_affinity            = local.first ? "ClientIP" : "None"
    external_traffic_policy     = "Local"
    load_balancer_source_ranges = ["192.0.2.0/24", "198.51.100.0/24"]
    port {
      name        = "http"
      port        = local.first ? 80 : 81
      target_port = "http"
    }
    dynamic "port" {
      for_each = local.first ? ["doomed"] : []
      content {
        name         = port.value
        port         = 443
        app_protocol = "https"
      }
    }
  }
}

resource "kubernetes_service_v1" "retyped" {
  metadata {
    name        = "retyped"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  spec {
    type = local.first ? "NodePort" : "ClusterIP"
    port { port = 80 }
  }
}

resource "kubernetes_role_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  rule {
    api_groups = ["", "apps"]
    resources  = ["pods", "deployments", "services"]
    verbs      = local.first ? ["get", "list", "doomed"] : ["get", "list"]
  }
}

resource "kubernetes_cluster_role_v1" "it" {
  metadata {
    name        = "${var.name}:reader"
    labels      = local.labels
    annotations = local.annotations
  }
  rule {
    api_groups = ["", "apps"]
    resources  = ["pods", "deployments", "services"]
    verbs      = local.first ? ["get", "list", "doomed"] : ["get", "list"]
  }
  rule {
    non_resource_urls = ["/healthz"]
    verbs             = ["get"]
  }
}

resource "kubernetes_cluster_role_v1" "sum" {
  metadata {
    name        = "${var.name}:sum"
    labels      = local.labels
    annotations = local.annotations
  }
  aggregation_rule {
    cluster_role_selectors { match_labels = { aggregate = var.name } }
  }
}

resource "kubernetes_role_binding_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Role"
    name      = kubernetes_role_v1.it.metadata[0].name
  }
  subject {
    kind      = "ServiceAccount"
    name      = "it"
    namespace = local.namespace
  }
  dynamic "subject" {
    for_each = local.first ? ["doomed"] : []
    content {
      kind = "Group"
      name = subject.value
    }
  }
}

resource "kubernetes_cluster_role_binding_v1" "it" {
  metadata {
    name        = var.name
    labels      = local.labels
    annotations = local.annotations
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = kubernetes_cluster_role_v1.it.metadata[0].name
  }
  subject {
    kind      = "ServiceAccount"
    name      = "it"
    namespace = local.namespace
  }
  dynamic "subject" {
    for_each = local.first ? ["doomed"] : []
    content {
      kind = "Group"
      name = subject.value
    }
  }
}

resource "kubernetes_storage_class_v1" "it" {
  metadata {
    name        = var.name
    labels      = local.labels
    annotations = local.annotations
  }
  storage_provisioner    = "shop.test/disk"
  parameters             = { type = "fast" }
  mount_options          = ["noatime", "ro"]
  allow_volume_expansion = local.first
  allowed_topologies {
    match_label_expressions {
      key    = "zone"
      values = ["a", "b"]
    }
  }
}

resource "kubernetes_persistent_volume_claim_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  spec {
    access_modes       = ["ReadWriteOnce", "ReadOnlyMany"]
    storage_class_name = kubernetes_storage_class_v1.it.metadata[0].name
    resources { requests = { storage = "0.5Gi" } }
  }
}

resource "kubernetes_deployment_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  spec {
    replicas = local.first ? 1 : 2
    selector { match_labels = { app = "deployment" } }
    strategy {
      type = local.first ? "RollingUpdate" : "Recreate"
    }
    template {
      metadata { labels = { app = "deployment" } }
      spec {
        # POD
      }
    }
  }
}

resource "kubernetes_daemon_set_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  spec {
    revision_history_limit = local.first ? null : 3
    selector { match_labels = { app = "daemon-set" } }
    strategy {
      rolling_update { max_unavailable = "50%" }
    }
    template {
      metadata { labels = { app = "daemon-set" } }
      spec {
        # POD
      }
    }
  }
}

resource "kubernetes_stateful_set_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  spec {
    service_name = "it"
    replicas     = local.first ? 1 : 2
    selector { match_labels = { app = "stateful-set" } }
    template {
      metadata { labels = { app = "stateful-set" } }
      spec {
        # POD
      }
    }
    volume_claim_template {
      metadata { name = "data" }
      spec {
        access_modes = ["ReadWriteOnce"]
        resources { requests = { storage = "1024Mi" } }
      }
    }
  }
}

resource "kubernetes_job_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  spec {
    backoff_limit           = local.first ? 0 : 2
    active_deadline_seconds = 3600
    pod_failure_policy {
      rule {
        action = "FailJob"
        on_exit_codes {
          container_name = "main"
          operator       = "In"
          values         = [1, 42]
        }
      }
      rule {
        action = "Ignore"
        on_pod_condition { type = "DisruptionTarget" }
      }
    }
    template {
      metadata { labels = { app = "job" } }
      spec {
        # POD
      }
    }
  }
  timeouts {
    create = "5m"
  }
}

resource "kubernetes_job_v1" "bare" {
  metadata {
    generate_name = "bare-"
    namespace     = local.namespace
  }
  spec {
    template {
      metadata {}
      spec {
        container {
          name  = "main"
          image = "sim/ok"
        }
      }
    }
  }
  wait_for_completion = false
}

# The API lets a variable repeat, and server-side apply does not.
resource "kubernetes_deployment_v1" "repeats" {
  metadata {
    name        = "repeats"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  spec {
    selector { match_labels = { app = "repeats" } }
    template {
      metadata { labels = { app = "repeats" } }
      spec {
        container {
          name  = "main"
          image = "sim/ok"
          dynamic "env" {
            for_each = var.round < 3 ? ["/bin", "$(PATH):/doomed"] : ["/bin"]
            content {
              name  = "PATH"
              value = env.value
            }
          }
        }
      }
    }
  }
}

# What the sandbox cannot run.
resource "kubernetes_deployment_v1" "exotic" {
  metadata {
    name        = "exotic"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  spec {
    replicas = 0
    selector { match_labels = { app = "exotic" } }
    template {
      metadata { labels = { app = "exotic" } }
      spec {
        host_ipc             = true
        host_pid             = true
        hostname             = "h"
        subdomain            = "s"
        priority_class_name  = "p"
        runtime_class_name   = "r"
        scheduler_name       = "s"
        dns_policy           = "Default"
        enable_service_links = false
        os { name = "linux" }
        readiness_gate { condition_type = "shop.test/ready" }
        affinity {
          node_affinity {
            preferred_during_scheduling_ignored_during_execution {
              weight = 1
              preference {
                match_fields {
                  key      = "metadata.name"
                  operator = "In"
                  values   = ["n"]
                }
              }
            }
          }
          pod_affinity {
            required_during_scheduling_ignored_during_execution {
              topology_key = "zone"
              namespace_selector {}
            }
          }
        }
        init_container {
          name           = "sidecar"
          image          = "sim/ok"
          restart_policy = "Always"
        }
        container {
          name  = "main"
          image = "sim/ok"
          stdin = true
          tty   = true
          port {
            container_port = 53
            host_port      = 53
            host_ip        = "192.0.2.1"
            protocol       = "UDP"
          }
          readiness_probe {
            grpc { port = 9000 }
          }
          security_context {
            se_linux_options { level = "s0" }
            seccomp_profile {
              type              = "Localhost"
              localhost_profile = "p.json"
            }
          }
          volume_device {
            name        = "persistent-volume-claim"
            device_path = "/dev/x"
          }
        }
        volume {
          name = "aws-elastic-block-store"
          aws_elastic_block_store {
            volume_id = "v"
            partition = 1
            fs_type   = "ext4"
          }
        }
        volume {
          name = "azure-disk"
          azure_disk {
            disk_name     = "d"
            data_disk_uri = "https://disk.test/d.vhd"
            caching_mode  = "None"
            fs_type       = "ext4"
          }
        }
        volume {
          name = "azure-file"
          azure_file {
            share_name  = "s"
            secret_name = "s"
            read_only   = true
          }
        }
        volume {
          name = "cinder"
          cinder {
            volume_id = "v"
          }
        }
        volume {
          name = "csi"
          csi {
            driver            = "disk.test"
            volume_attributes = { a = "b" }
            node_publish_secret_ref { name = "s" }
          }
        }
        volume {
          name = "fc"
          fc {
            target_ww_ns = ["a", "b"]
            lun          = 0
          }
        }
        volume {
          name = "flex-volume"
          flex_volume {
            driver  = "a/b"
            options = { a = "b" }
            secret_ref { name = "s" }
          }
        }
        volume {
          name = "flocker"
          flocker {
            dataset_uuid = "u"
          }
        }
        volume {
          name = "gce-persistent-disk"
          gce_persistent_disk {
            pd_name   = "d"
            read_only = true
          }
        }
        volume {
          name = "git-repo"
          git_repo {
            repository = "r"
            directory  = "d"
          }
        }
        volume {
          name = "glusterfs"
          glusterfs {
            endpoints_name = "e"
            path           = "p"
          }
        }
        volume {
          name = "host-path"
          host_path {
            path = "/var"
          }
        }
        volume {
          name = "iscsi"
          iscsi {
            target_portal = "192.0.2.1"
            iqn           = "iqn.2001-04.test.disk:a"
            lun           = 1
          }
        }
        volume {
          name = "nfs"
          nfs {
            server = "nfs.test"
            path   = "/"
          }
        }
        volume {
          name = "persistent-volume-claim"
          persistent_volume_claim {
            claim_name = "it"
          }
        }
        volume {
          name = "photon-persistent-disk"
          photon_persistent_disk {
            pd_id = "d"
          }
        }
        volume {
          name = "quobyte"
          quobyte {
            registry = "q.test:1"
            volume   = "v"
          }
        }
        volume {
          name = "rbd"
          rbd {
            ceph_monitors = ["a", "b"]
            rbd_image     = "i"
          }
        }
        volume {
          name = "secret"
          secret {
            secret_name = "s"
            optional    = true
          }
        }
        volume {
          name = "vsphere-volume"
          vsphere_volume {
            volume_path = "p"
          }
        }
        volume {
          name = "empty-dir"
          empty_dir {
            medium     = "Memory"
            size_limit = "0.5Gi"
          }
        }
        volume {
          name = "downward-api"
          downward_api {
            items {
              path = "cpu"
              mode = "0444"
              field_ref { field_path = "metadata.name" }
            }
          }
        }
        volume {
          name = "ephemeral"
          ephemeral {
            volume_claim_template {
              metadata { labels = { a = "b" } }
              spec {
                access_modes = ["ReadWriteOnce"]
                resources { requests = { storage = "1Gi" } }
              }
            }
          }
        }
      }
    }
  }
}

data "kubernetes_namespace_v1" "it" {
  metadata {
    name = kubernetes_namespace_v1.it.metadata[0].name
  }
}

data "kubernetes_config_map_v1" "it" {
  metadata {
    name      = kubernetes_config_map_v1.it.metadata[0].name
    namespace = local.namespace
  }
}

data "kubernetes_secret_v1" "it" {
  metadata {
    name      = kubernetes_secret_v1.it.metadata[0].name
    namespace = local.namespace
  }
  binary_data = { blob = "" }
}

data "kubernetes_service_account_v1" "it" {
  metadata {
    name      = kubernetes_service_account_v1.it.metadata[0].name
    namespace = local.namespace
  }
}

data "kubernetes_service_v1" "it" {
  metadata {
    name      = kubernetes_service_v1.it.metadata[0].name
    namespace = local.namespace
  }
}

data "kubernetes_service_v1" "missing" {
  metadata { name = var.name }
}

output "read" {
  sensitive = true
  value = [
    data.kubernetes_namespace_v1.it.spec,
    data.kubernetes_namespace_v1.it.metadata[0].labels,
    data.kubernetes_config_map_v1.it.data,
    data.kubernetes_config_map_v1.it.binary_data,
    data.kubernetes_secret_v1.it.data,
    data.kubernetes_secret_v1.it.binary_data,
    data.kubernetes_secret_v1.it.type,
    data.kubernetes_service_account_v1.it.secret,
    data.kubernetes_service_account_v1.it.default_secret_name,
    data.kubernetes_service_v1.it.id,
    data.kubernetes_service_v1.it.spec,
    data.kubernetes_service_v1.it.status,
    data.kubernetes_service_v1.missing.spec,
    kubernetes_service_v1.it.status,
  ]
}
