import { startTwoTenantFixture } from '../../../helpers/two-tenants.ts';

/** Two tenants and a listening gateway whose `public_url` is its own URL. */
export async function startConsoleFixture(options = {}) {
  const foyer = await startTwoTenantFixture({ ...options, listen: true });
  await foyer.reload({ gateway: { public_url: foyer.server.url } });
  return foyer;
}

export const requestConsoleLink = async (foyer, user, options?) =>
  /^http\S+$/m.exec(await foyer.say(user, '/console', options))[0];

export const extractToken = (link) => link.split('=').at(-1);

/** Sends the same requests as the console's page, without a browser. */
export class ConsoleClient {
  headers = { 'x-foyer-console': 'none' };

  constructor(foyer) {
    this.base = `${foyer.server.url}/console`;
  }

  static async createSignedIn(foyer, link) {
    const client = new ConsoleClient(foyer);
    const { status } = await client.signIn(link);
    if (status !== 200) throw new Error(`Sign-in returned HTTP ${status}`);
    return client;
  }

  async request(method, path, body?, headers = {}) {
    const init = { method, body: body && JSON.stringify(body), headers: { ...this.headers, ...headers } };
    const response = await fetch(`${this.base}/${path}`, init);
    return { status: response.status, headers: response.headers, body: await response.json() };
  }

  async signIn(link) {
    const response = await this.request('POST', 'session', { token: extractToken(link) });
    const cookie = response.headers.get('set-cookie')?.split(';')[0];
    if (cookie) this.headers = { cookie, 'x-foyer-console': response.body.proof };
    return response;
  }

  runOperation(name, input, headers?) {
    return this.request('POST', `api/admin/${name}`, input, headers);
  }
}

export const signInAs = async (foyer, user, options?) =>
  ConsoleClient.createSignedIn(foyer, await requestConsoleLink(foyer, user, options));
