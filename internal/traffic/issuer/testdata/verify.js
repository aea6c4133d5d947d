// Reads [{jwk, token}] and prints, for each, whether the token verifies by the key's parameters and by its certificate.
const crypto = require("node:crypto");

function verifies(key, token) {
  const [header, claims, signature] = token.split(".");
  const { alg } = JSON.parse(Buffer.from(header, "base64url"));
  const options = { key, dsaEncoding: "ieee-p1363" };
  if (alg.startsWith("PS")) {
    options.padding = crypto.constants.RSA_PKCS1_PSS_PADDING;
    options.saltLength = crypto.constants.RSA_PSS_SALTLEN_DIGEST;
  }
  const hash = alg.startsWith("Ed") ? null : "sha" + alg.slice(2);
  return crypto.verify(hash, Buffer.from(header + "." + claims), options, Buffer.from(signature, "base64url"));
}

for (const { jwk, token } of JSON.parse(require("node:fs").readFileSync(0))) {
  const certificate = new crypto.X509Certificate(Buffer.from(jwk.x5c[0], "base64"));
  const key = crypto.createPublicKey({ key: jwk, format: "jwk" });
  console.log(verifies(key, token), verifies(certificate.publicKey, token));
}
