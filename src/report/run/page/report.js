
const PAGE_SIZE = 50;
const TILES = [
  ["Verified", "verified", ["Verified"], "verified"],
  ["Moving", "on the way", ["Moving", "Verifying"], "inFlight"],
  ["Planned", "waiting", ["Planned"], "pending"],
  ["Held", "held back", ["Held"], "held"],
  ["Failed", "failed", ["Failed"], "failed"],
];
const URGENCY = ["Failed", "Moving", "Verifying", "Verified", "Planned", "Held"];

let report;
/** What had the keyboard before a claim's dialog opened. */
let dialogOpener;
let cells = new Map();
/** What the reader has chosen. It outlasts a live update. */
const view = { words: [], tile: null, group: null, open: null, limits: {} };

const label = (claim) => (claim.namespace ? `${claim.namespace}/${claim.name}` : claim.name);
const identity = (claim) => `${claim.kind} ${label(claim)}`;
const claimLink = (claim) => link(label(claim), () => showClaim(claim));
const unreached = (claim) => claim.reason === "RolloutStopped";
const wordsOf = (text) => text.toLowerCase().match(/\S+/g) ?? [];
const unknowable = () => note("Not known, since records have been pruned.");
const announce = () => document.dispatchEvent(new Event("choice"));
/** Messages put commands between backticks. */
const prose = (text) => el("p", {}, text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part)));
const shown = (value) => (value === undefined ? "(unset)" : JSON.stringify(value));

function matches(claim) {
  if (view.tile && !view.tile[2].includes(claim.phase)) return false;
  if (view.group !== null && claim.changeGroup !== view.group) return false;
  const evidence = claim.gates.map((gate) => [gate.reason, gate.message]);
  claim.text ??= [identity(claim), claim.cohort, claim.phase, claim.reason, claim.message, claim.rollback, evidence]
    .join(" ")
    .toLowerCase();
  return view.words.every((word) => claim.text.includes(word));
}

/** Fills `id` with the first items, and offers more. */
function paged(id, items, first, render) {
  const limit = view.limits[id] ?? first;
  const more = () => {
    view.limits[id] = limit * 4;
    paged(id, items, first, render);
  };
  const button = el("button", { type: "button", click: more }, `Show more of ${number(items.length)}`);
  fill(id, items.length ? render(items.slice(0, limit)) : note("None."), items.length > limit && button);
}

function choose(choice) {
  Object.assign(view, choice);
  announce();
  renderSelection();
}

function banner() {
  const { halt, waitingFor: waiting, supersededBy } = report;
  const box = (tone, title, ...rest) => el("div", { class: `banner ${tone}` }, el("b", {}, title), rest);
  if (halt) {
    const places = ["cohort", "claim", "gate"].filter((key) => halt[key]).map((key) => `, ${key} ${halt[key]}`);
    const next = supersededBy
      ? note(`${supersededBy} has taken over.`)
      : note("Retry, roll back or publish a fix. For the commands: ", command(`revroll status ${report.name}`));
    return box(supersededBy ? "Aborted" : "Halted", `Halted: ${halt.reason}${places.join("")}`, prose(halt.message), next);
  }
  const doubtsOf = (claim) =>
    claim.gates
      .filter((gate) => gate.outcome === "Inconclusive")
      .map((gate) => el("p", {}, claimLink(claim), `, gate ${gate.name}: `, gate.message));
  const doubts = report.claims.filter((claim) => claim.phase === "Verifying").flatMap(doubtsOf);
  return [
    waiting && box("Held", `Waiting for ${waiting.reason}`, prose(waiting.message)),
    doubts.length > 0 && box("Held", `${counted(doubts.length, "gate")} not passed yet`, doubts.slice(0, 3)),
  ];
}

/** Redrawing replaces the control that had the keyboard. */
function restoreFocus(focused) {
  const isTwin = (node) => node.textContent === focused.textContent;
  if (!focused.isConnected) [...document.querySelectorAll(focused.tagName)].find(isTwin)?.focus({ preventScroll: true });
}

function renderGrid() {
  const size = [[150, 26], [600, 18], [3000, 11]].find(([most]) => report.claims.length <= most)?.[1] ?? 7;
  byId("grid").style.setProperty("--cell", `${size}px`);
  byId("grid").classList.toggle("large", size >= 18);
  cells = new Map();
  const members = Map.groupBy(report.claims, (claim) => claim.cohort);
  const rows = [...new Set([...report.cohorts.map((cohort) => cohort.name), ...members.keys()])].map((name) => {
    const [claims, cohort] = [members.get(name) ?? [], report.cohorts.find((cohort) => cohort.name === name)];
    const squares = claims.map((claim) => {
      const title = `${label(claim)}: ${claim.phase} ${claim.reason ?? ""}`;
      const cell = el("i", { class: unreached(claim) ? "Planned" : claim.phase, title });
      cells.set(cell, claim);
      return cell;
    });
    const about = note(counted(claims.length, "claim"), cohort && ` · ${cohort.phase.toLowerCase()}`);
    const heading = el("div", {}, el("b", {}, name || "in no cohort"), about);
    return el("div", { class: "cohort" }, heading, el("div", { class: "cells" }, squares));
  });
  fill("grid", rows);
}

function gateTally() {
  const count = (tone, count) => (count ? badge(tone, number(count)) : "–");
  const row = (gate) => [
    gate.name,
    gate.type + (gate.advisory ? ", advisory" : ""),
    count("Passed", gate.passed),
    count("Failed", gate.failed),
    count("Inconclusive", gate.inconclusive),
  ];
  if (report.gates.length === 0) return note("No gate has run.");
  return table(["Gate", "Type", "Passed", "Failed", "Inconclusive"], report.gates.map(row));
}

function measureTable() {
  const row = (total) => [total.name, ...[total.before, total.planned, total.observed, total.unmeasured ?? 0].map(String)];
  return table(["Measure", "Before", "Planned", "Observed", "Claims without a value"], report.measures.map(row));
}

function rollbackTally() {
  const meanings = {
    Safe: "No change is known to last. Goes back by itself only if a rule covers each.",
    Unknown: "revroll cannot tell. Goes back only if allowed by name.",
    Unsafe: "Some change cannot be undone. Goes back only if allowed by name.",
  };
  const row = ([verdict, meaning]) => [badge(verdict), number(report.rollback[verdict.toLowerCase()]), meaning];
  const losses = report.claims.filter((claim) => claim.notRestored);
  if (!report.claims.some((claim) => claim.moved)) return note("No claim has moved, so there is nothing to undo.");
  return [
    table(["Verdict", "Moved", "Meaning"], Object.entries(meanings).map(row)),
    losses.length > 0 && note(`Not fully restored in ${counted(losses.length, "claim")}: `),
    losses.slice(0, 10).map((claim) => el("p", {}, claimLink(claim))),
  ];
}

function changeTable(group, evidence) {
  const values = (change) =>
    change.action === "Update"
      ? code([el("del", {}, shown(change.from)), " → ", el("ins", {}, shown(change.to))])
      : change.to !== undefined && code(el("ins", {}, shown(change.to)));
  const row = (change, index) => [
    [badge(change.action), !change.reversible && badge("Unsafe", "irreversible")],
    `${change.resource} (${change.kind})`,
    change.path && code(change.path),
    [values(change), change.note && note(change.note)],
    ...(evidence ? [evidence[index] ?? "–"] : []),
  ];
  const headers = ["Action", "Resource", "Field", "Change", ...(evidence ? ["Evidence"] : [])];
  return [
    group.changes.length > 0 ? table(headers, group.changes.map(row)) : group.omitted === 0 && note("No change."),
    group.omitted > 0 && note(`${counted(group.omitted, "more change")}, too large to store.`),
    group.countedFrom && note(`Counted from revision ${group.countedFrom}, since the move after it was never verified.`),
    (group.rollback.because ?? []).map((why) => note(`Rollback: ${why}`)),
  ];
}

function changeGroup(group, index) {
  const select = () => {
    choose({ group: view.group === index ? null : index });
    byId("claims").scrollIntoView({ block: "center" });
  };
  const who = ` ${group.examples.join(", ")}${group.claims > group.examples.length ? ", …" : ""} `;
  const verdict = badge(group.rollback.verdict, `rollback ${group.rollback.verdict}`);
  const title = link(el("b", {}, counted(group.claims, "claim")), select);
  const isOdd = report.changeGroups.some((other) => other.claims >= 3 * group.claims);
  const held = report.claims.filter((claim) => claim.changeGroup === index && claim.phase === "Held").length;
  const remarks = [isOdd && "odd one out", held > 0 && `${number(held)} held back`].filter(Boolean);
  const badges = [verdict, remarks.map((text) => [" ", badge("Held", text)])];
  return el("div", {}, el("p", {}, title, el("span", { class: "note" }, who), badges), changeTable(group));
}

function holdoutTable(claims) {
  const row = (claim) => [claimLink(claim), claim.from, badge("Held", claim.reason), claim.message, command(claim.nextStep)];
  return table(["Claim", "Revision", "Reason", "Why", "Next step"], claims.map(row));
}

function claimTable(claims) {
  const verdict = (gate) => gate.outcome && badge(gate.outcome, `${gate.outcome === "Passed" ? "✓" : "✕"} ${gate.name}`);
  const row = (claim) => [
    claimLink(claim),
    claim.cohort,
    [badge(claim.phase), claim.reason],
    claim.moved ? `${claim.from ?? "?"} → ${claim.to}` : claim.from,
    claim.gates.map(verdict),
    claim.moved && claim.finishedAt && span(Date.parse(claim.finishedAt) - Date.parse(claim.startedAt)),
    claim.moved && claim.rollback && badge(claim.rollback),
  ];
  return table(["Claim", "Cohort", "State", "Revision", "Gates", "Took", "Rollback"], claims.map(row));
}

function gateEvidence(gate) {
  const facts = [["before", "Before the move"], ["source", "At the source"], ["restoreTime", "Restore"], ["backupAge", "Backup age"]];
  const seen = facts.filter(([key]) => key in gate).map(([key, name]) => note(`${name}: `, code(shown(gate[key]))));
  const outcome = [gate.outcome ? badge(gate.outcome) : "not run", gate.reason];
  return [gate.name, outcome, [gate.message, seen], gate.startedAt && moment(gate.startedAt), gate.took];
}

function showClaim(claim) {
  view.open = identity(claim);
  announce();
  const group = report.changeGroups[claim.changeGroup];
  const part = (title, body) => [el("h3", {}, title), body];
  const begun = claim.gates.filter((gate) => gate.startedAt).map((gate) => [`Gate ${gate.name} began`, gate.startedAt]);
  const times = [["Its turn came", claim.startedAt], ["Converged", claim.convergedAt], ...begun, [claim.phase, claim.finishedAt]]
    .filter(([, at]) => at)
    .sort(([, one], [, other]) => Date.parse(one) - Date.parse(other));
  const lost = (lost) => el("p", {}, `${lost.resource}: ${lost.message} `, lost.patch && command(lost.patch));
  fill("detail-title", `${identity(claim)} `, badge(claim.phase));
  fill(
    "detail-body",
    el("p", {}, claim.reason && el("b", {}, `${claim.reason}: `), claim.message),
    note(`Revision ${claim.from ?? "unknown"} to ${claim.to}`),
    claim.nextStep && part("Next step", command(claim.nextStep)),
    claim.gates.length > 0 && part("Gates", table(["Gate", "Outcome", "Saw", "At", "Took"], claim.gates.map(gateEvidence))),
    group && part(["Changes ", badge(claim.rollback, `rollback ${claim.rollback}`)], changeTable(group, claim.evidence)),
    times.length > 0 && part("Timeline", times.map(([name, at]) => el("p", {}, moment(at), ` ${name}`))),
    claim.notRestored && part("Not restored", claim.notRestored.map(lost)),
  );
  if (byId("detail").open) return;
  dialogOpener = document.activeElement;
  byId("detail").showModal();
}

/** The parts that follow the search and the filters. */
function renderSelection() {
  const found = report.claims.filter(matches);
  const chosen = new Set(found);
  const narrowed = view.words.length > 0 || view.tile !== null || view.group !== null;
  cells.forEach((claim, cell) => cell.classList.toggle("dim", !chosen.has(claim)));
  [...byId("tiles").children].forEach((tile, index) => tile.setAttribute("aria-pressed", view.tile === TILES[index]));
  byId("clear").hidden = !narrowed;
  const all = counted(report.claims.length, "claim");
  fill("matches", narrowed ? `${number(found.length)} of ${all} shown.` : `${all}. Click one for its evidence.`);

  const held = found.filter((claim) => claim.phase === "Held" && !unreached(claim));
  const stopped = found.filter(unreached).length;
  paged("holdouts", held, 20, holdoutTable);
  if (stopped > 0 && held.length === 0) fill("holdouts");
  if (stopped > 0) byId("holdouts").append(note(`${counted(stopped, "claim")} stayed because the run stopped first.`));
  paged("claims", found.sort((a, b) => URGENCY.indexOf(a.phase) - URGENCY.indexOf(b.phase)), PAGE_SIZE, claimTable);
}

function tile(entry) {
  const [tone, text, phases, key] = entry;
  const count = report.missing ? (report.counts[key] ?? 0) : report.claims.filter((claim) => phases.includes(claim.phase)).length;
  const click = () => choose({ tile: view.tile === entry ? null : entry });
  return el("button", { class: `tile ${tone} ${count ? "" : "zero"}`, type: "button", click }, el("b", {}, number(count)), text);
}

function renderFooter({ target, generatedAt }) {
  const functions = Object.values(target?.functions ?? {}).join(", ");
  fill(
    "footer",
    target && el("p", {}, `Target ${target.name}, digest `, code(target.digest), functions && `, with ${functions}`),
    el("p", {}, "As of ", moment(generatedAt), ". All times are UTC."),
  );
}

function render(latest) {
  report = latest;
  document.title = `${report.name}: ${report.phase}`;
  fill("title", `${report.name} `, badge(report.phase));
  fill("summary", report.summary);
  fill("banner", banner());
  fill("tiles", TILES.map(tile));
  fill("adoption", report.missing ? unknowable() : adoptionCurve(report));
  fill("timeline", report.timeline.map((event) => el("li", {}, moment(event.at), el("span", {}, event.text))));
  fill("gates", report.missing ? unknowable() : gateTally());
  fill("rollback", report.missing ? unknowable() : rollbackTally());
  fill("measures", measureTable());
  byId("measures").parentElement.hidden = report.measures.length === 0;
  paged("changes", report.changeGroups, 10, (groups) => groups.map(changeGroup));
  renderGrid();
  renderSelection();
  renderFooter(report);
  const open = view.open && report.claims.find((claim) => identity(claim) === view.open);
  if (open) showClaim(open);
}

const root = document.documentElement;
function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
}

byId("theme").addEventListener("click", toggleTheme);
byId("detail").addEventListener("close", () => {
  restoreFocus(dialogOpener);
  view.open = null;
  announce();
});
byId("search").addEventListener("input", ({ target }) => choose({ words: wordsOf(target.value) }));
byId("clear").addEventListener("click", () => {
  byId("search").value = "";
  byId("search").focus();
  choose({ words: [], tile: null, group: null });
});
byId("grid").addEventListener("click", ({ target }) => cells.has(target) && showClaim(cells.get(target)));
