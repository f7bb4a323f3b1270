// HTTP requests to the editor's API.

/** Returns the response. Throws an Error with the server's message if its status is not 2xx. */
export async function sendRequest(path, method = "GET", body = undefined) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The editor has stopped. Run mstrack annotate again to resume.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const requestJson = async (path, method, body) => (await sendRequest(path, method, body)).json();
