# The rest of everything.tf: the types whose unsuffixed name is another API version.
resource "kubernetes_cron_job_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  spec {
    schedule                  = local.first ? "0 0 29 2 *" : "0 1 29 2 *"
    suspend                   = true
    timezone                  = "Etc/UTC"
    starting_deadline_seconds = local.first ? 60 : null
    job_template {
      metadata { labels = { app = "cron-job" } }
      spec {
        ttl_seconds_after_finished = 0
        template {
          metadata { labels = { app = "cron-job" } }
          spec {
            restart_policy = "OnFailure"
            # POD
          }
        }
      }
    }
  }
}

resource "kubernetes_ingress_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  wait_for_load_balancer = true
  spec {
    ingress_class_name = "shop"
    default_backend {
      resource {
        api_group = "shop.test"
        kind      = "Bucket"
        name      = "b"
      }
    }
    rule {
      host = "shop.test"
      http {
        path {
          path = local.first ? "/doomed" : "/"
          backend {
            service {
              name = "it"
              port { number = 80 }
            }
          }
        }
      }
    }
    dynamic "tls" {
      for_each = local.first ? ["doomed"] : []
      content {
        hosts       = ["shop.test"]
        secret_name = tls.value
      }
    }
  }
}

data "kubernetes_ingress_v1" "it" {
  metadata {
    name      = kubernetes_ingress_v1.it.metadata[0].name
    namespace = local.namespace
  }
}

output "ingress" {
  value = [data.kubernetes_ingress_v1.it.spec, data.kubernetes_ingress_v1.it.status]
}
