// The faults of layout on the open page, in words.
() => {
  const faults = [], all = selector => [...document.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const within = (a, b) => a.left > b.left - 1 && a.right < b.right + 1 && a.top > b.top - 1 && a.bottom < b.bottom + 1;
  all("details").forEach(folded => (folded.open = true));

  for (const chart of all("svg.chart")) {
    const texts = [...chart.querySelectorAll("text")].filter(text => text.textContent.trim());
    const boxes = texts.map(box), frame = box(chart);
    texts.forEach((text, place) => {
      if (boxes.slice(0, place).some(other => meet(other, boxes[place]))) faults.push(`overlaps: ${text.textContent}`);
      if (!within(boxes[place], frame)) faults.push(`cut off its chart: ${text.textContent}`);
    });
    const has = (selector, least) => chart.querySelectorAll(selector).length >= least;
    if (!has(".bottom > text", 1) || !has(".bottom .tick", 2) || !has(".left > text, .labels text", 1))
      faults.push(`an axis lacks labels: ${chart.parentElement.ariaLabel}`);
  }

  const width = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  for (const cell of all("th, td")) {
    const room = box(cell.closest(".table"));
    if (box(cell).right > room.right + 1 || cell.scrollWidth > cell.clientWidth + 1)
      faults.push(`cut off its table: ${cell.textContent}`);
  }
  return [...new Set(faults)];
}
