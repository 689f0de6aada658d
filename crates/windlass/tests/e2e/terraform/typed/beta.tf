# The types that need Kubernetes 1.21, and an account for it to give a token.
variable "name" {}
variable "round" { type = number }

locals {
  namespace   = var.name
  first       = var.round == 1
  labels      = local.first ? { kept = "1", doomed = "1" } : { kept = "2" }
  annotations = local.first ? { "shop.test/doomed" = "1" } : null
}

resource "kubernetes_service_account_v1" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
}

resource "kubernetes_cron_job" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  spec {
    schedule                  = local.first ? "0 0 29 2 *" : "0 1 29 2 *"
    suspend                   = true
    starting_deadline_seconds = local.first ? 60 : null
    job_template {
      metadata { labels = { app = "cron-job" } }
      spec {
        ttl_seconds_after_finished = 0
        template {
          metadata { labels = { app = "cron-job" } }
          spec {
            # POD
          }
        }
      }
    }
  }
}

resource "kubernetes_ingress" "it" {
  metadata {
    name        = "it"
    namespace   = local.namespace
    labels      = local.labels
    annotations = local.annotations
  }
  wait_for_load_balancer = true
  spec {
    ingress_class_name = "shop"
    backend {
      service_name = "it"
      service_port = "http"
    }
    rule {
      host = "shop.test"
      http {
        path {
          path = local.first ? "/doomed" : "/"
          backend {
            service_name = "it"
            service_port = 80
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

data "kubernetes_ingress" "it" {
  metadata {
    name      = kubernetes_ingress.it.metadata[0].name
    namespace = local.namespace
  }
}

output "ingress" {
  value = [data.kubernetes_ingress.it.spec, data.kubernetes_ingress.it.status]
}
