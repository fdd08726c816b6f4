
// Talking to `revroll ui`.

async function ask(path, body) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("session")}`, "Content-Type": "application/json" };
  const options = body === undefined ? { headers } : { headers, method: "POST", body: JSON.stringify(body) };
  const answer = await fetch(path, options).catch(() => {
    throw new Error("Not connected: revroll ui does not answer");
  });
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

/** Trades the address's token for a session, and takes it out of the address so that links can be passed on. */
async function signIn() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", "#/");
  localStorage.setItem("session", await ask("/session", token));
}
