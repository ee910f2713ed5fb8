import { hash, timingSafeEqual } from "node:crypto";
import { IMPORT_MAP } from "./assets.ts";
import { refusal } from "./failure.ts";

/** Any port will do, so that the page works through a forwarded one. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/;

/** Sent with every response. Trusted Types leave the page no way to turn text into markup. */
export const SECURITY_HEADERS: Record<string, string> = {
  "content-security-policy": [
    "default-src 'none'",
    `script-src 'self' 'sha256-${hash("sha256", IMPORT_MAP, "base64")}'`,
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; "),
  "cache-control": "no-store",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

/** Turns away other pages, among them those on another port and those whose name leads to loopback. */
export function foreignRefusal(headers: Headers): Response | undefined {
  const host = headers.get("host")?.toLowerCase() ?? "";
  if (!LOOPBACK_HOST.test(host)) return refusal(403, "host_refused", "The Host is not this server");
  const origin = headers.get("origin");
  if (origin === null || origin === `http://${host}`) return undefined;
  return refusal(403, "origin_refused", "The Origin is not this server's page");
}

/** Turns away a request without the secret. It is not a cookie, which every port would be sent. */
export function secretRefusal(headers: Headers, secret: string): Response | undefined {
  const digest = (text: string): Uint8Array => hash("sha256", text, "buffer");
  const given = headers.get("authorization")?.replace(/^bearer +/i, "Bearer ") ?? "";
  if (timingSafeEqual(digest(given), digest(`Bearer ${secret}`))) return undefined;
  const challenge = { "www-authenticate": "Bearer" };
  return refusal(401, "secret_refused", "The secret is missing or wrong", challenge);
}
