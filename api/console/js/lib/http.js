// Calls to voucherd: the credential, the time limit, and failures as Problems.

import { credential, signOut } from './session.js';

// The server answers within five seconds, even if only with a 503.
const timeoutMs = 15_000;

export class Problem extends Error {
  /**
   * @param {string} code The API's code, or "unreachable".
   * @param {string} detail
   * @param {string} [requestID]
   */
  constructor(code, detail, requestID) {
    super(detail);
    this.code = code;
    this.requestID = requestID;
  }

  /** The same call may succeed later, and a command may have taken effect. */
  get isPassing() {
    return this.code === 'unavailable' || this.code === 'unreachable';
  }
}

/**
 * Takes a failure that is not the API's own, such as a broken connection, for "unreachable".
 * @param {unknown} error
 */
export function problemOf(error) {
  return error instanceof Problem ? error : new Problem('unreachable', String(error));
}

/**
 * A header holds bytes, and the server compares those of UTF-8.
 * @param {string} key
 */
const bearer = (key) => `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;

/**
 * @param {string} path Below /v1/.
 * @param {{method?: string, body?: object, headers?: Record<string, string>, key?: string, patient?: boolean}} options
 *   key is tried in place of the session's, and a patient call has no time limit.
 */
export async function request(path, { method, body, headers, key, patient } = {}) {
  const sentKey = key ?? credential() ?? '';
  // The address is relative, so that a proxy may serve voucherd below a prefix.
  const response = await fetch(`../v1/${path}`, {
    method,
    body: body && JSON.stringify(body),
    headers: { Authorization: bearer(sentKey), ...(body && { 'Content-Type': 'application/json' }), ...headers },
    cache: 'no-store',
    signal: patient ? null : AbortSignal.timeout(timeoutMs),
  });
  if (response.ok) return response;

  /** @type {{code?: string, detail?: string, request_id?: string}} */
  const reply = await response.json().catch(() => ({})); // A proxy's error page is no JSON.
  const problem = new Problem(reply.code ?? 'unreachable', reply.detail ?? `The server answered ${response.status}.`, reply.request_id);
  if (problem.code === 'unauthenticated' && !key && sentKey === credential()) signOut('Your key or token has expired or been withdrawn. Sign in again.');
  throw problem;
}
