
// A sign-in link can have the token in its fragment, which no proxy sees. This takes it out of the address bar, and posts it.

function signInFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  const form = byId("sign-in");
  if (!token || !form) return;
  history.replaceState(null, "", location.pathname);
  form.elements.token.value = token;
  form.submit();
}

document.addEventListener("DOMContentLoaded", signInFromLink);
addEventListener("hashchange", signInFromLink);
