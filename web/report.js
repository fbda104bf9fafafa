"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const tip = document.getElementById("tip"),
  spot = document.getElementById("spot");

// Hiding runs, and bringing one to the fore.
const boxes = all("nav input");
function hideRuns() {
  for (const item of all("main [data-run]"))
    item.classList.toggle("off", !boxes[item.dataset.run].checked);
}
function stress(run, root) {
  for (const line of all("g[data-run]", root))
    line.classList.toggle("behind", run !== null && line.dataset.run !== run);
}
for (const control of all("nav [hidden]")) control.hidden = false;
for (const box of boxes) box.onchange = hideRuns;
for (const button of all("nav button"))
  button.onclick = () => {
    for (const box of boxes) box.checked = button.value === "all";
    hideRuns();
  };
for (const item of all("nav label, tbody tr")) {
  item.onpointerenter = () => stress(item.dataset.run);
  item.onpointerleave = () => stress(null);
}

// Sorting. Each cell carries its rank, unless its value is missing.
for (const head of all("thead th")) {
  head.tabIndex = 0;
  head.onkeydown = (event) => event.key === "Enter" && head.click();
  head.onclick = () => {
    const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of all("thead th")) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const rows = all("tbody tr");
    const key = (row) => sign * (row.cells[head.cellIndex].dataset.rank ?? sign * 1e9);
    rows[0].parentNode.append(...rows.sort((a, b) => key(a) - key(b)));
  };
}

// Phones hide scroll bars, so nothing else would show that the table goes on.
for (const table of all(".scroll"))
  new ResizeObserver(() => {
    document.getElementById("wider").hidden = table.scrollWidth <= table.clientWidth;
  }).observe(table);

// Values on hover. A line's path and its steps are both written as differences.
const parsed = new WeakMap();
function pointsOf(line) {
  if (!parsed.has(line)) {
    const moves = line.querySelector(".drawn").getAttribute("d").match(/-?\d+/g);
    const values = line.dataset.values.split(" ");
    let x = 0,
      y = 0,
      step = 0n;
    parsed.set(
      line,
      line.dataset.steps.split(" ").map((change, index) => ({
        x: (x += Number(moves[2 * index])),
        y: (y += Number(moves[2 * index + 1])),
        step: (step += BigInt(change)),
        value: values[index],
        run: line.dataset.run,
      })),
    );
  }
  return parsed.get(line);
}
const least = (items, cost) => items.reduce((a, b) => (cost(b) < cost(a) ? b : a));
function addCell(text, style) {
  const cell = tip.appendChild(document.createElement("span"));
  cell.className = style;
  cell.textContent = text;
  return cell;
}
function showValues(axes, event) {
  const lines = all("g[data-steps]:not(.off)", axes).map(pointsOf);
  if (!lines.length) return;
  const box = axes.getBoundingClientRect();
  const view = axes.querySelector("[viewBox]").viewBox.baseVal;
  const left = (point) => box.left + (point.x * box.width) / view.width;
  const top = (point) => box.top + (point.y * box.height) / view.height;
  const near = least(lines.flat(), (point) =>
    Math.hypot(4 * (left(point) - event.clientX), top(point) - event.clientY),
  );

  const others = lines
    .filter((line) => line[0].run !== near.run)
    .map((line) => least(line, (point) => Math.abs(Number(point.step - near.step))))
    .sort((a, b) => Math.abs(a.y - near.y) - Math.abs(b.y - near.y));
  tip.replaceChildren();
  for (const point of [near, ...others.slice(0, 7)].sort((a, b) => a.y - b.y)) {
    const weight = point === near ? " near" : "";
    addCell(boxes[point.run].parentNode.textContent, `r${point.run}${weight}`).prepend(
      document.createElement("i"),
    );
    addCell(`step ${point.step}`, "number faint" + weight);
    addCell(point.value, "number" + weight);
  }
  stress(near.run, axes);
  tip.hidden = spot.hidden = false;
  spot.className = `r${near.run}`;
  spot.style.cssText = `left: ${left(near)}px; top: ${top(near)}px`;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const below = box.bottom + 24 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(8, Math.min(left(near) - 40, room))}px`;
  const above = Math.max(0, box.top - tip.offsetHeight - 8);
  tip.style.top = `${below ? box.bottom + 24 : above}px`;
}
for (const axes of all(".axes")) {
  axes.onpointermove = axes.onpointerdown = (event) => showValues(axes, event);
  axes.onmouseleave = () => {
    tip.hidden = spot.hidden = true;
    stress(null, axes);
  };
}
onscroll = () => {
  tip.hidden = spot.hidden = true;
};

// Small images keep their pixels sharp, and a click shows any image larger.
onload = () => {
  for (const image of all("img")) {
    image.classList.toggle("small", image.naturalHeight <= 64);
    image.onclick = () => image.classList.toggle("whole");
  }
};
