
// Where the reader is, kept in the address; and keeping that place current.

const REFRESH_MILLISECONDS = 1500;
/** The address's parts: nothing; `composition` and a name; or `run`, a name and perhaps a cluster. */
let place = [];
let latest = null;
let drawn = "";
let turn = 0;
let timer;

function readAddress() {
  const address = new URL(location.hash.slice(1) || "/", location.origin);
  const query = address.searchParams;
  place = address.pathname.split("/").filter(Boolean).map(decodeURIComponent);
  for (const id of ["search", "filter"]) byId(id).value = query.get("q") ?? "";
  Object.assign(view, {
    words: wordsOf(query.get("q") ?? ""),
    tile: TILES.find(([name]) => name === query.get("state")) ?? null,
    group: query.has("group") ? Number(query.get("group")) : null,
    open: query.get("claim"),
    limits: {},
  });
}

function writeAddress() {
  const choices = { q: view.words.join(" "), state: view.tile?.[0], group: view.group, claim: view.open };
  const query = new URLSearchParams(Object.entries(choices).filter(([, value]) => value || value === 0)).toString();
  history.replaceState(null, "", `#/${place.map(encodeURIComponent).join("/")}${query && "?"}${query}`);
}

const home = () => el("b", {}, anchor("revroll"));

function draw() {
  const [kind, name, cluster] = place;
  const run = cluster ? latest.fleet?.clusters.find((one) => one.cluster === cluster)?.report : latest.report;
  const composition = run && !cluster && [" / ", anchor(run.composition, "composition", run.composition)];
  const focused = document.activeElement;
  const shade = el("button", { id: "shade", type: "button", click: toggleTheme }, "Light / dark");
  fill("crumbs", home(), composition, name && [" / ", anchor(name, kind, name)], cluster && ` / ${cluster}`);
  fill("offers", (cluster ? [] : (latest.offers ?? [])).map(offerButton), shade);
  document.querySelector("main").hidden = !run;
  byId("platform").hidden = Boolean(run);
  if (run) {
    render(run);
  } else {
    const page = latest.fleet ? fleetPage : kind === "composition" ? compositionPage : platformPage;
    document.title = `${name ?? "Platform"} · revroll`;
    fill("heading", name ?? "Platform");
    fill("sections", latest.report ? note("This run has no clusters.") : page(latest, name));
  }
  restoreFocus(focused);
}

function complain(error) {
  const age = latest ? " What you see may be out of date." : "";
  fill("offline", error && `${error.message}.${age}`);
  byId("offline").hidden = !error;
}

/** Redraws only when something changed, so that a reader's selection stays. */
async function refresh() {
  const mine = ++turn;
  clearTimeout(timer);
  const answer = await ask(place[0] === "run" ? `/api/runs/${encodeURIComponent(place[1])}` : "/api/platform").catch((error) => error);
  if (mine !== turn) return;
  timer = setTimeout(() => document.hidden || refresh(), REFRESH_MILLISECONDS);
  complain(answer instanceof Error ? answer : null);
  if (answer instanceof Error) return;
  const content = JSON.stringify(answer, (key, value) => (key === "generatedAt" ? undefined : value));
  if (content === drawn) return;
  [latest, drawn] = [answer, content];
  draw();
}

async function arrive() {
  await signIn().catch(complain);
  readAddress();
  [latest, drawn] = [null, ""];
  byId("confirm").close();
  if (!view.open) byId("detail").close();
  document.querySelector("main").hidden = true;
  fill("crumbs", home());
  byId("crumbs").focus();
  fill("offers");
  fill("sections");
  refresh();
}

addEventListener("hashchange", arrive);
document.addEventListener("choice", writeAddress);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  byId(byId("platform").hidden ? "search" : "filter").focus();
});
byId("filter").addEventListener("input", ({ target }) => {
  view.words = wordsOf(target.value);
  writeAddress();
  if (latest) draw();
});
arrive();
