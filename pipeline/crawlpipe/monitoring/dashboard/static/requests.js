// Asks the server, and turns each way in which that can fail into a sentence.

const TOO_LONG = [414, 431];

export async function getJson(path, query, signal) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { signal }).catch(() => null);
  if (!response) throw new Error("The server does not answer.");
  if (response.ok) return response.json().catch(() => Promise.reject(new Error("The server's answer was cut short.")));
  if (response.headers.get("Content-Type")?.startsWith("text/plain")) throw new Error((await response.text()).trim());
  if (TOO_LONG.includes(response.status)) throw new Error("The URL is too long for the proxy in front of this page.");
  throw new Error(`The server does not answer: the proxy in front of it says ${response.status}.`);
}
