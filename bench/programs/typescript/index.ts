import { readFileSync } from "node:fs";
import * as k8s from "@pulumi/kubernetes";

interface Declared {
    metadata: { name: string; namespace: string };
    data: Record<string, string>;
}

const objects: Declared[] = JSON.parse(readFileSync("objects.json", "utf8"));
for (const { metadata, data } of objects) {
    new k8s.core.v1.ConfigMap(metadata.name, { metadata, data });
}
