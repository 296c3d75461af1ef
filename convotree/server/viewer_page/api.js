// Queries over HTTP. Addresses are relative, so that the app can be mounted anywhere.

export const ENDPOINT = new URL("graphql", location.href);
export const KEY_NAME = `convotree key for ${ENDPOINT.pathname}`;
export const key = sessionStorage.getItem(KEY_NAME) ?? localStorage.getItem(KEY_NAME);

/** @type {Record<string, string>} */
export const authorization = key ? { Authorization: `Bearer ${key}` } : {};

/** @typedef {{message: string, extensions?: {code?: string}}} ErrorReport */

export class ApiError extends Error {
  /** @param {ErrorReport} report */
  constructor(report) {
    super(report.message);
    this.name = "ApiError";
    this.code = report.extensions?.code;
  }
}

/**
 * @param {string} query
 * @param {object} variables
 * @returns {Promise<any>}
 */
export async function request(query, variables = {}) {
  const { data, errors } = await fetch(ENDPOINT, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...authorization },
    body: JSON.stringify({ query, variables }),
  })
    .then((response) => response.json())
    .catch(() => ({ errors: [{ message: "The server does not answer." }] }));
  if (errors) throw new ApiError(errors[0]);
  return data;
}
