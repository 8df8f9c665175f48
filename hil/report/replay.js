// Plays what replay.py prepares, on a 2D canvas, which needs no GPU.
const plus = (a, b, times = 1) => a.map((part, i) => part + times * b[i]);
const dot = (a, b) => a.reduce((sum, part, i) => sum + part * b[i], 0);
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const scaled = (a, times) => a.map((part) => part * times);
const unit = (a) => scaled(a, 1 / Math.hypot(...a));
const turned = ([w, ...axis], v) => plus(v, cross(axis, plus(cross(axis, v), v, w)), 2);
const column = (rows, i) => rows.map((row) => row[i]);
const CIRCLE = Array.from({ length: 28 }, (_, i) => [Math.cos((i * Math.PI) / 14), Math.sin((i * Math.PI) / 14)]);
const TRAIL = 2; // s

// One side at a moment, between its frames. It stays at its last whole frame, where a crash left it.
function stateAt(side, time) {
  const whole = (i) => [...column(side.position, i), ...column(side.attitude, i)].every(Number.isFinite);
  let last = side.time.length - 1;
  while (last > 0 && !whole(last)) last--;
  const later = side.time.findIndex((at) => at > time), next = later < 0 || later > last ? last : later;
  const frame = next === later ? Math.max(next - 1, 0) : last;
  const share = next > frame ? (time - side.time[frame]) / (side.time[next] - side.time[frame]) : 0;
  const mixed = (rows, sign = 1) => plus(scaled(column(rows, frame), 1 - share), column(rows, next), sign * share);
  const turn = (rows) => unit(mixed(rows, Math.sign(dot(column(rows, frame), column(rows, next))) || 1));
  return {
    frame,
    crashed: side.crash && time >= side.time.at(-1) - 0.005,
    pose: [mixed(side.position), turn(side.attitude)],
    wanted: [mixed(side.position_setpoint), turn(side.attitude_setpoint)],
    tilt: mixed(side.tilt), thrust: mixed(side.thrust), errors: mixed(side.errors),
  };
}

// Draws in the world's axes, as an orthographic camera sees them.
function painter(canvas, centre, size, { heading, pitch }) {
  const pen = canvas.getContext("2d"), pixel = canvas.width / canvas.clientWidth, zoom = canvas.height / size;
  const right = [-Math.sin(heading), Math.cos(heading), 0];
  const towards = [Math.cos(heading) * Math.cos(pitch), Math.sin(heading) * Math.cos(pitch), Math.sin(pitch)], up = cross(towards, right);
  const onScreen = (point) => {
    const offset = plus(point, centre, -1);
    return [canvas.width / 2 + zoom * dot(offset, right), canvas.height / 2 - zoom * dot(offset, up)];
  };
  pen.clearRect(0, 0, canvas.width, canvas.height);
  Object.assign(pen, { lineCap: "round", lineJoin: "round", font: `${11 * pixel}px system-ui, sans-serif` });
  return {
    right, up, towards, perPixel: pixel / zoom, halfWidth: canvas.width / 2 / zoom,
    path(points, colour, width, { fill, dashed } = {}) {
      pen.beginPath();
      for (const point of points) pen.lineTo(...onScreen(point));
      if (fill) { pen.closePath(); pen.fillStyle = fill; pen.fill(); }
      pen.setLineDash(dashed ? [4 * pixel, 4 * pixel] : []);
      Object.assign(pen, { strokeStyle: colour, lineWidth: width * pixel }).stroke();
    },
    write(words, point, textAlign = "center") {
      Object.assign(pen, { fillStyle: "#3b4554", textAlign, textBaseline: "middle" }).fillText(words, ...onScreen(point));
    },
  };
}

function ring(centre, axis, radius) {
  const first = unit(cross(axis, Math.abs(axis[0]) < 0.9 ? [1, 0, 0] : [0, 1, 0])), second = cross(axis, first);
  return CIRCLE.map(([cos, sin]) => plus(plus(centre, first, radius * cos), second, radius * sin));
}

// The grid is the ground if that is near, and otherwise a level plane that shows the motion.
function drawGrid(paint, centre, reach, height) {
  const gap = [0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 5].find((size) => size > 0.4 * reach) ?? 10, lines = 14;
  const ground = height < 2 * reach, z = ground ? 0 : height - 0.9 * reach;
  const [x, y] = centre.map((part) => Math.round(part / gap) * gap), far = lines * gap, colour = ground ? "#b9c0ca" : "#e0e4e9";
  for (let i = -lines; i <= lines; i++) {
    paint.path([[x + i * gap, y - far, z], [x + i * gap, y + far, z]], colour, 1);
    paint.path([[x - far, y + i * gap, z], [x + far, y + i * gap, z]], colour, 1);
  }
  return `${ground ? "ground" : "grid"} ${gap} m`;
}

function drawVehicle(paint, shape, { pose: [position, attitude], tilt, thrust }, colour) {
  const inWorld = (point) => plus(position, turned(attitude, point)), tilts = [...tilt];
  const parts = shape.rotors.map((rotor, i) => {
    const angle = rotor.tilts ? tilts.shift() ?? 0 : 0, pivot = inWorld(rotor.position);
    const axis = turned(attitude, plus(scaled(rotor.rest, Math.cos(angle)), rotor.swing, Math.sin(angle)));
    const hub = plus(pivot, axis, shape.hub_offset), length = 0.9 * shape.reach * Math.min(thrust[i] || 0, 1);
    return [pivot, () => {
      paint.path([position, pivot, hub], "#2a3342", 3);
      paint.path(ring(hub, axis, shape.radius), colour, 1.5, { fill: colour + "38" });
      const tip = plus(hub, axis, length), head = Math.min(7 * paint.perPixel, length / 2), neck = plus(tip, axis, -head);
      const aside = unit(plus(cross(axis, paint.towards), paint.right, 1e-6));
      paint.path([hub, tip, plus(neck, aside, head / 2), tip, plus(neck, aside, -head / 2)], "#1c2330", 1.3);
    }];
  });
  parts.push([position, () => {
    for (const foot of shape.feet) paint.path([position, inWorld(foot)], "#7b8594", 2);
    const outline = [[0.3, 0, 0], [0.08, 0.13, 0], [-0.16, 0.13, 0], [-0.16, -0.13, 0], [0.08, -0.13, 0]];
    paint.path(outline.map((point) => inWorld(scaled(point, shape.reach))), "#1c2330", 2, { fill: colour });
  }]);
  for (const [, draw] of parts.sort(([a], [b]) => dot(a, paint.towards) - dot(b, paint.towards))) draw();
}

function drawSide(canvas, shape, side, state, camera) {
  const [position] = state.pose, [wanted, wantedAttitude] = state.wanted, { reach } = shape, size = 2.9 * reach;
  // The camera looks at the setpoint, so that the error shows, and gives way before the vehicle leaves the picture.
  const error = plus(position, wanted, -1), centre = plus(position, error, -Math.min(1, (0.4 * reach) / Math.hypot(...error)));
  const paint = painter(canvas, centre, size, camera), grid = drawGrid(paint, centre, reach, position[2]);
  for (const rotor of shape.rotors) {
    const hub = plus(wanted, turned(wantedAttitude, rotor.position)), circle = ring(hub, turned(wantedAttitude, rotor.rest), shape.radius);
    for (const points of [[wanted, hub], [...circle, circle[0]]]) paint.path(points, "#7b8594", 1, { dashed: true });
  }
  const since = side.time.findIndex((at) => at >= side.time[state.frame] - TRAIL);
  const trail = Array.from({ length: state.frame - since + 1 }, (_, i) => column(side.position, since + i));
  paint.path([...trail, position], side.colour + "80", 1.5);
  paint.path([wanted, position], "#b3261e", 1);
  drawVehicle(paint, shape, state, side.colour);
  const corner = (side, x, y) => plus(plus(centre, paint.right, side * (paint.halfWidth - x * paint.perPixel)), paint.up, y * paint.perPixel - size / 2);
  const origin = corner(-1, 28, 22);
  [..."xyz"].forEach((name, i) => {
    const axis = [0, 1, 2].map((j) => (i === j) * paint.perPixel);
    paint.path([origin, plus(origin, axis, 15)], "#535d6c", 1);
    paint.write(name, plus(origin, axis, 22));
  });
  paint.write(grid, corner(1, 8, 11), "right");
}

// Returns the function that draws the present moment again.
function startReplay(element, { shape, sides, duration, events, moment }) {
  const [canvases, readouts] = ["canvas", "output"].map((tag) => element.querySelectorAll(tag));
  const [button, slider, clock, speed] = ["button", "input", ".clock", "select"].map((name) => element.querySelector(name));
  const camera = { heading: -0.45, pitch: 0.42 };
  let time = moment, untouched = true, request = null;

  function draw() {
    const event = events.findLast(([at]) => at <= time && time < at + 1);
    sides.forEach((side, i) => {
      const canvas = canvases[i], state = stateAt(side, time), sharpness = Math.min(devicePixelRatio, 2);
      const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((length) => Math.round(length * sharpness));
      if (!width) return;
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      drawSide(canvas, shape, side, state, camera);
      const [distance, angle] = state.errors, off = `off by ${distance.toFixed(1)} cm and ${angle.toFixed(1)}°`;
      readouts[i].value = state.crashed ? `${side.crash}, at ${side.time.at(-1).toFixed(2)} s` : off + (event ? `; ${event[1]}` : "");
      readouts[i].className = state.crashed ? "crashed" : "";
    });
    slider.value = time;
    clock.textContent = `${time.toFixed(2)} s`;
  }
  function pause() {
    cancelAnimationFrame(request);
    request = null;
    button.textContent = "Play";
  }
  function play(before) {
    request = requestAnimationFrame((now) => {
      time = Math.min(time + (speed.value * (now - (before ?? now))) / 1000, duration);
      draw();
      time < duration && element.closest("details").open ? play(now) : pause();
    });
  }

  slider.max = duration;
  slider.addEventListener("input", () => { time = slider.valueAsNumber; untouched = false; pause(); draw(); });
  button.addEventListener("click", () => {
    if (request) return pause();
    if (untouched || time >= duration) time = 0;
    untouched = false;
    button.textContent = "Pause";
    play();
  });
  for (const canvas of canvases) {
    let held;
    canvas.addEventListener("pointerdown", (event) => { held = event; canvas.setPointerCapture(event.pointerId); });
    canvas.addEventListener("pointermove", (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      camera.heading -= (event.clientX - held.clientX) / 100;
      camera.pitch = Math.min(Math.max(camera.pitch + (event.clientY - held.clientY) / 100, 0), Math.PI / 2);
      held = event;
      if (!request) draw();
    });
  }
  new ResizeObserver(draw).observe(canvases[0]);
  return draw;
}
