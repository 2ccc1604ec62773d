// A way to the hub that a test can cut.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";

import { LAB, run } from "./processes.js";

export async function relayToHub() {
  const config = JSON.parse(await run("kubectl", ["config", "view", "--raw", "--minify", "--flatten", "-o", "json"]));
  const { cluster } = config.clusters[0];
  const hub = new URL(cluster.server);
  const sockets = new Set();
  let open = true;
  const server = createServer((near) => {
    if (!open) return near.destroy();
    const far = connect(Number(hub.port), hub.hostname);
    for (const [from, to] of [[near, far], [far, near]]) {
      sockets.add(from);
      from.on("error", () => {}).on("close", () => to.destroy()).pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  cluster.server = `https://127.0.0.1:${server.address().port}`;
  const kubeconfig = join(LAB, "relayed.kubeconfig");
  writeFileSync(kubeconfig, JSON.stringify(config));
  const cut = () => {
    open = false;
    sockets.forEach((socket) => socket.destroy());
  };
  return {
    kubeconfig,
    cut,
    restore: () => (open = true),
    close: () => {
      cut();
      server.close();
    },
  };
}
