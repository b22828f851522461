// Runs before a page's own scripts. It gives the page a clock that stands still until `advance` is called, and seeded
// random numbers. So no timeout of the page's fires while it waits for the queue, a timer costs no waiting, and a replay
// asks for the same URLs.
(began, seed, idSeed) => {
  const FRAME = 16, MIN_NESTED_DELAY = 4, FREE_READS = 10000;
  const timers = new Map(), channel = new MessageChannel(), RealDate = Date;
  let elapsed = 0, reads = 0, lastId = 0, nesting = 0;

  const now = () => (++reads > FREE_READS ? (elapsed += 0.01) : elapsed); // Or a page that spins on it would never end.
  const today = () => Math.floor(began + now());
  performance.now = now;
  RealDate.now = today;
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    construct: (_, given, target) => Reflect.construct(RealDate, given.length ? given : [today()], target),
    apply: () => new RealDate(today()).toString(),
  });

  const generator = (state) => () => (state = (state * 48271) % 2147483647) / 2147483647; // Park and Miller's.
  const forIds = generator(idSeed), below = (count) => Math.floor(forIds() * count);
  const hexFor = (mark) => (mark === "x" ? below(16) : 8 + below(4)).toString(16);
  Math.random = generator(seed);
  crypto.randomUUID &&= () => "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, hexFor);
  crypto.getRandomValues = (array) => {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    bytes.set(bytes.map(() => below(256)));
    return array;
  };

  const schedule = (run, delay, repeats, id = ++lastId) => {
    const wait = Math.max(Number(delay) || 0, nesting > 5 ? MIN_NESTED_DELAY : 0);
    timers.set(id, { id, run, delay, repeats, due: elapsed + wait, nesting: nesting + 1 });
    return id;
  };
  const call = (code, given) => () => (typeof code === "function" ? code.apply(globalThis, given) : (0, eval)(code));
  const cancel = (id) => void timers.delete(Number(id));
  Object.assign(globalThis, {
    setTimeout: (code, delay, ...given) => schedule(call(code, given), delay, false),
    setInterval: (code, delay, ...given) => schedule(call(code, given), delay, true),
    requestAnimationFrame: (code) => schedule(() => code(elapsed), FRAME, false),
    requestIdleCallback: (code) => {
      const deadline = (end) => ({ didTimeout: false, timeRemaining: () => Math.max(0, end - now()) });
      return schedule(() => code(deadline(elapsed + FRAME)), FRAME, false);
    },
    clearTimeout: cancel, clearInterval: cancel, cancelAnimationFrame: cancel, cancelIdleCallback: cancel,
  });
  AbortSignal.timeout = (delay) => {
    const controller = new AbortController();
    schedule(() => controller.abort(new DOMException("signal timed out", "TimeoutError")), delay, false);
    return controller.signal;
  };
  Object.defineProperty(XMLHttpRequest.prototype, "timeout", { get: () => 0, set() {} });

  const nextTimer = (limit) => {
    let first;
    for (const timer of timers.values()) if (timer.due <= limit && !(first?.due <= timer.due)) first = timer;
    return first;
  };
  const nextTask = () => new Promise((resolve) => { channel.port1.onmessage = resolve; channel.port2.postMessage(0); });

  // Runs the next timer that is due by `horizon`, and those within `span` of it. Returns the time then, or null if none ran.
  const advance = async (horizon, span) => {
    let timer = nextTimer(horizon);
    if (!timer) return null;
    const limit = Math.min(horizon, timer.due + span);
    for (; timer; timer = nextTimer(limit)) {
      timers.delete(timer.id);
      [elapsed, reads, nesting] = [Math.max(elapsed, timer.due), 0, timer.nesting];
      if (timer.repeats) schedule(timer.run, timer.delay, true, timer.id);
      try { timer.run(); } catch (error) { reportError(error); }
      await nextTask();
    }
    nesting = 0;
    return elapsed;
  };
  Object.defineProperty(globalThis, "__crawlpipeAdvance", { value: advance });
}
