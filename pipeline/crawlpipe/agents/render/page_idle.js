// Runs before a page's own scripts, and before its clock is replaced. It tells when the page has nothing left to do.
// No span of quiet time could: on a busy machine, a page that is in the middle of its work gets no CPU for a while.
() => {
  const MAX_FRAME_WAIT = 1000;
  const realTimeout = setTimeout.bind(globalThis), realFrame = requestAnimationFrame.bind(globalThis);
  const postTask = scheduler.postTask.bind(scheduler);
  const pending = new Set(); // Work on other threads.

  const after = (owner, names, note) => {
    for (const name of names.split(" ").filter((name) => owner?.[name])) {
      owner[name] = new Proxy(owner[name], {
        apply: (method, self, given) => note(Reflect.apply(method, self, given), self),
      });
    }
  };
  const untilSettled = (promise) => {
    const end = () => pending.delete(promise);
    pending.add(promise);
    promise.then(end, end);
    return promise;
  };
  const untilEvent = (target, types) => {
    for (const type of types.split(" ")) target.addEventListener(type, () => pending.delete(target), { once: true });
    pending.add(target);
    return target;
  };
  for (const type of [Response, Blob]) after(type.prototype, "arrayBuffer blob bytes formData json text", untilSettled);
  after(WebAssembly, "compile compileStreaming instantiate instantiateStreaming", untilSettled);
  after(globalThis.SubtleCrypto?.prototype, "decrypt deriveBits deriveKey digest generateKey importKey sign", untilSettled);
  after(globalThis.CacheStorage?.prototype, "has keys match open", untilSettled);
  after(globalThis.Cache?.prototype, "keys match put", untilSettled);
  after(IDBFactory.prototype, "open", (request) => untilEvent(request, "success error blocked"));
  after(IDBDatabase.prototype, "transaction", (transaction) => untilEvent(transaction, "complete abort"));
  after(FileReader.prototype, "readAsArrayBuffer readAsDataURL readAsText", (_, reader) => void untilEvent(reader, "loadend"));
  after(Worker.prototype, "postMessage", (_, worker) => void untilEvent(worker, "message error"));
  after(Worker.prototype, "terminate", (_, worker) => void pending.delete(worker));
  globalThis.Worker = new Proxy(Worker, {
    construct: (...given) => untilEvent(Reflect.construct(...given), "message error"),
  });

  // A task of this priority runs only when no other is ready. Observers of size and visibility need a frame.
  const noTaskReady = () => postTask(() => {}, { priority: "background" });
  const nextFrame = () => new Promise((resolve) => { realFrame(resolve); realTimeout(resolve, MAX_FRAME_WAIT); });

  // Waits until the main thread is idle. Returns whether the page awaits nothing else.
  const isIdle = async () => {
    await noTaskReady();
    await nextFrame();
    await noTaskReady();
    return !pending.size && document.readyState === "complete";
  };
  Object.defineProperty(globalThis, "__crawlpipeIsIdle", { value: isIdle });
}
