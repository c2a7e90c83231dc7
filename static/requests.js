// What the pages and the admin share in talking to Turnleaf: the CSRF token, and saying why a request failed.

/** Read at each use, since a sign-in in another tab changes it. */
export const csrfToken = () => document.cookie.match(/(?:^|; )turnleaf_csrf=([^;]*)/)?.[1] ?? "";

/** The kind of trouble, as troubles.html names it, or "" for none. `url` is where any redirects led. */
export function troubleOf({ status, url }) {
  if (!status) return "unreachable";
  if (status === 401 || new URL(url).pathname === "/login") return "signedOut";
  if (status === 404) return "gone";
  return status >= 500 ? "failed" : status >= 400 ? "refused" : "";
}

/** Show a trouble in place of the last one, inside the dialog if that is open. */
export function report(kind, place = document.querySelector("dialog[open]") ?? document.body) {
  document.querySelector("#trouble")?.remove();
  const notice = document.querySelector("#troubles").content.querySelector(`[data-kind="${kind}"]`);
  if (notice) place.append(Object.assign(document.importNode(notice, true), { id: "trouble" }));
}

export const ask = (url, options) => fetch(url, { cache: "no-store", ...options }).catch(() => Response.error());

// An ordinary form was drawn with the token of its time.
document.addEventListener("formdata", ({ formData }) => {
  if (formData.has("csrfmiddlewaretoken") && csrfToken()) formData.set("csrfmiddlewaretoken", csrfToken());
}, true);
