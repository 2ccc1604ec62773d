// A real OpenID Connect provider on loopback. Its page asks for an account's name, and no password.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import Provider from "oidc-provider";

const ACCOUNTS = {
  admin: { email: "admin@example.com", groups: ["admins"] },
  viewer: { email: "viewer@example.com", groups: ["viewers"] },
  tenant: { email: "tenant@example.com", groups: ["tenants"] },
  stranger: { email: "stranger@example.com", groups: [] },
  nameless: { groups: ["admins"] },
};
const FORM = '<!doctype html><link rel="icon" href="data:,"><form method="post"><input name="account" aria-label="Account"></form>';

function configuration(redirect) {
  return {
    clients: [{ client_id: "dashboard", token_endpoint_auth_method: "none", redirect_uris: [redirect] }],
    claims: { email: ["email"], groups: ["groups"] },
    cookies: { keys: [randomUUID()] },
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    ttl: Object.fromEntries(["AccessToken", "Grant", "IdToken", "Interaction", "Session"].map((kind) => [kind, 3_600])),
    // Its own pages load fonts from the internet.
    features: { devInteractions: { enabled: false }, rpInitiatedLogout: { enabled: false } },
    renderError: (context, error) => (context.body = error),
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...ACCOUNTS[accountId] }) }),
  };
}

/** The dashboard needs the issuer to start, and the provider the dashboard's address, so `admit` comes second. */
export async function startProvider() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const admit = (dashboard) => {
    const provider = new Provider(issuer, configuration(`${dashboard}/auth/callback`));
    const serve = provider.callback();
    server.on("request", async (request, response) => {
      if (!request.url.startsWith("/interaction/")) return serve(request, response);
      if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(FORM);
      const accountId = new URLSearchParams(await text(request)).get("account");
      const grant = new provider.Grant({ accountId, clientId: "dashboard" });
      grant.addOIDCScope("openid email groups");
      return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
    });
  };
  return { issuer, admit, stop: () => server.close().closeAllConnections() };
}
