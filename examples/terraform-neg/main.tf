terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "namespace" {
  default = "default"
}

variable "ports" {
  type    = list(number)
  default = [80]
}

resource "kubernetes_service_v1" "shop" {
  metadata {
    name      = "shop"
    namespace = var.namespace
    annotations = {
      "cloud.google.com/neg" = jsonencode({ exposed_ports = { for port in var.ports : port => {} } })
    }
  }
  spec {
    selector = { app = "shop" }
    dynamic "port" {
      for_each = var.ports
      content {
        name = "port-${port.value}"
        port = port.value
      }
    }
  }

  # The apply goes on once the controller has named a group for every exposed port.
  wait_for_annotations = ["cloud.google.com/neg-status"]
}

# Stands in for a load balancer's backend service, which takes the name in the same way.
resource "kubernetes_config_map_v1" "backend" {
  metadata {
    name      = "backend"
    namespace = var.namespace
  }
  data = {
    group = kubernetes_service_v1.shop.network_endpoint_groups["80"]
  }
}

output "groups" {
  value = kubernetes_service_v1.shop.network_endpoint_groups
}

output "zones" {
  value = jsondecode(kubernetes_service_v1.shop.live_annotations["cloud.google.com/neg-status"]).zones
}
