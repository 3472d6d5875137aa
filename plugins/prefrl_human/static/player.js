// Plays every film on the page from one clock, so that they stay in step.

const REST_SECONDS = 0.7; // on the last frame, so that a loop is not taken for a jump
let speed = "1"; // it lasts from one question to the next

function load(figure) {
  const frames = figure.dataset.frames.split(" ").map((src) => Object.assign(new Image(), { src }));
  delete figure.dataset.frames;
  const [steps, stride] = [figure.dataset.steps, figure.dataset.stride].map(Number);
  const [canvas, caption] = figure.children;
  let shown = null;
  return (step, longest) => {
    const frame = frames.at(step < steps ? Math.floor(step / stride) : -1);
    caption.hidden = step < steps || (steps === longest && !("ended" in caption.dataset));
    if (frame === shown || !frame.complete || !frame.naturalWidth) return;
    if (!shown) Object.assign(canvas, { width: frame.naturalWidth, height: frame.naturalHeight });
    canvas.getContext("2d").drawImage((shown = frame), 0, 0);
  };
}

export function play(page) {
  const controls = page.querySelector(".player");
  if (!controls) return;
  const [button, slider, menu] = controls.children;
  const films = [...page.querySelectorAll(".film")].map(load);
  const cursors = page.querySelectorAll(".curves .now");
  const [fps, longest] = [controls.dataset.fps, slider.max].map(Number);
  let position = 0;
  let before = null;
  let paused = matchMedia("(prefers-reduced-motion: reduce)").matches;

  function pause(wanted) {
    paused = wanted;
    button.firstChild.textContent = paused ? "Play" : "Pause";
  }

  function tick(now) {
    if (!controls.isConnected) return;
    const seconds = Math.min((now - (before ?? now)) / 1000, 0.25); // a hidden tab gets no ticks
    before = now;
    if (!paused) position += seconds * fps * (position < longest ? Number(speed) : 1);
    if (position > longest + REST_SECONDS * fps) position = 0;
    const step = Math.min(Math.floor(position), longest);
    slider.value = step;
    for (const draw of films) draw(step, longest);
    for (const cursor of cursors) cursor.setAttribute("d", `M${(100 * step) / longest} 0V100`);
    requestAnimationFrame(tick);
  }

  button.addEventListener("click", () => pause(!paused));
  slider.addEventListener("input", () => {
    pause(true);
    position = Number(slider.value);
  });
  menu.addEventListener("change", () => (speed = menu.value));
  menu.value = speed;
  pause(paused);
  requestAnimationFrame(tick);
}
