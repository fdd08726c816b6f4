
// The pages above a single run: the platform, one Composition, and one fleet.

const anchor = (text, ...path) => el("a", { href: `#/${path.map(encodeURIComponent).join("/")}` }, text);
const runLink = (name) => anchor(name, "run", name);
const section = (title, ...body) => el("section", {}, el("h2", {}, title), body);
const passes = (...texts) => view.words.every((word) => texts.join(" ").toLowerCase().includes(word));

/** Each part is a tone, a count and what it counts. */
function bar(parts) {
  const shares = parts.filter(([, count]) => count > 0);
  const title = shares.map(([, count, text]) => `${number(count)} ${text}`).join(", ");
  const piece = ([tone, count]) => {
    const node = el("i", { class: tone });
    node.style.flex = count;
    return node;
  };
  return [el("div", { class: "bar", "aria-hidden": "true" }, shares.map(piece)), note(title)];
}

const progress = (counts) => bar(TILES.map(([tone, text, , key]) => [tone, counts[key], text]));

function runTable(runs) {
  const row = (run) => [runLink(run.name), badge(run.phase), run.revision, progress(run.counts), run.created && moment(run.created)];
  return runs.length > 0 ? table(["Run", "Phase", "Revision", "Progress", "Created"], runs.map(row)) : note("None.");
}

function attentionItem(item) {
  const others = { Composition: anchor(item.name, "composition", item.name), Controller: "Controller" };
  const subject = others[item.kind] ?? runLink(item.name);
  const tone = item.stuck ? "Failed" : "Held";
  return el("div", { class: `banner ${tone}` }, el("b", {}, subject), prose(item.message), note(command(`revroll ${item.command}`)));
}

function compositionRow(one, now) {
  const tone = (share) => (share.revision === one.newest ? "Verified" : "Held");
  const [latest] = one.runs;
  return [
    anchor(one.name, "composition", one.name),
    number(one.claims),
    one.newest,
    bar(one.revisions.map((share) => [tone(share), share.claims, `on ${share.revision}`])),
    one.behindSince ? `${counted(one.revisionsBehind, "revision")}, ${span(now - Date.parse(one.behindSince))}` : "–",
    latest ? [runLink(latest.name), " ", badge(latest.phase)] : "–",
  ];
}

function platformPage({ platform, archived }) {
  const attention = platform.attention.filter((item) => passes(item.name, item.message));
  const compositions = platform.compositions.filter((one) => passes(one.name, ...one.runs.map((run) => `${run.name} ${run.phase}`)));
  const live = new Set(platform.compositions.flatMap((one) => one.runs.map((run) => run.name)));
  const gone = archived.filter((name) => !live.has(name) && passes(name));
  const rows = compositions.map((one) => compositionRow(one, Date.parse(platform.generatedAt)));
  const headers = ["Composition", "Claims", "Newest", "Revisions in use", "Lag", "Latest run"];
  const calm = platform.complete ? "Nothing." : "Nothing in what could be read.";
  return [
    platform.gaps.map((gap) => el("p", { class: "banner Held" }, `Incomplete: ${gap}`)),
    section("Needs a person", attention.length > 0 ? el("div", { class: "stack" }, attention.map(attentionItem)) : note(calm)),
    section("Compositions", rows.length > 0 ? table(headers, rows) : note("None.")),
    platform.fleets.length > 0 && section("Fleets", runTable(platform.fleets.filter((run) => passes(run.name, run.phase)))),
    gone.length > 0 && section("Only in the archive", gone.map((name) => el("p", {}, runLink(name)))),
  ];
}

function compositionPage({ platform }, name) {
  const one = platform.compositions.find((one) => one.name === name);
  if (!one) return note("There is no such Composition.");
  const runs = (share) => one.runs.filter((run) => run.revision === share.revision);
  const outcome = (run) => el("p", {}, runLink(run.name), " ", badge(run.phase));
  const row = (share) => [share.revision, code(share.name), moment(share.created), number(share.claims), runs(share).map(outcome)];
  const revisions = one.revisions.filter((share) => passes(share.revision, share.name));
  return [
    section("Runs", runTable(one.runs.filter((run) => passes(run.name, run.phase))), note("To start one: ", command(`revroll init ${name}`))),
    section("Revisions", table(["Revision", "Name", "Published", "Claims", "Runs"], revisions.map(row))),
  ];
}

function fleetPage({ fleet }) {
  const row = (one) => [
    one.report ? anchor(one.cluster, "run", fleet.name, one.cluster) : one.cluster,
    one.wave,
    badge(one.phase),
    one.revision,
    progress(one.counts),
    one.error ?? one.message,
  ];
  const clusters = fleet.clusters.filter((one) => passes(one.cluster, one.wave, one.phase, one.message));
  const notice = fleet.status?.halt ?? fleet.status?.waitingFor;
  return [
    el("p", {}, fleet.summary),
    notice && el("p", { class: `banner ${fleet.status.halt ? "Failed" : "Held"}` }, el("b", {}, `${notice.reason}: `), notice.message),
    section("Clusters", table(["Cluster", "Wave", "Phase", "Revision", "Claims", "Message"], clusters.map(row))),
  ];
}
