// A provider with one client, for tests. Any login is an account whose email it is, unverified if it says so.

import Provider from "oidc-provider";

const [port, secret, ...callbacks] = process.argv.slice(2);

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "crier", client_secret: secret, redirect_uris: callbacks }],
  claims: { email: ["email", "email_verified"], profile: ["name"] },
  pkce: { required: () => true },
  findAccount: (_, login) => ({
    accountId: login,
    claims: () => ({ sub: login, email: login, email_verified: !login.includes("unverified"), name: "Grace Hopper" }),
  }),
});
provider.listen(Number(port), "127.0.0.1", () => console.log("provider ready"));
