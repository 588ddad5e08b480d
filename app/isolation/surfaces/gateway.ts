import { hash } from 'node:crypto';
import type { Hono } from 'hono';
import { HTTP_ACCOUNT } from '../../../adapters/http/account.ts';
import { DEPLOYMENT_TENANT } from '../../../core/audit/audit-writer.ts';
import { createRandomId, hashToken } from '../../../core/common/ids.ts';
import { OPERATOR_ACTOR } from '../../../core/contracts/ids.ts';
import type { Role } from '../../../core/contracts/roles.ts';
import { createKey } from '../../../core/operations/keys.ts';
import type { Operation } from '../../../core/operations/operation.ts';
import { OPERATIONS } from '../../../core/operations/registry.ts';
import type { GatewayEnvironment } from '../../gateway/admission.ts';
import type { GatewayRuntime } from '../../gateway/listener.ts';
import { createGatewayRoutes } from '../../gateway/routes.ts';
import type { Metrics } from '../../telemetry/metrics.ts';
import type { Participant, TestWorkspace } from '../fixtures.ts';
import type { IsolationHarness } from '../harness.ts';
import type { Marker } from '../leak-detector.ts';
import { GATEWAY_ORIGIN } from '../sandbox-config.ts';
import { createScriptId } from '../scripted-model.ts';
import { getPromptMarker } from './management.ts';
import { getDocumentNameMarker } from './tools.ts';

type Headers = Record<string, string>;
/** A participant and the headers that authenticate it. */
type Client = Participant & { headers: Headers };

interface GatewayResponse {
  ok: boolean;
  text: string;
  cookie: string;
}

const OPERATOR_KEY_TTL_MS = 60_000;

const extractField = ({ text }: GatewayResponse, name: string): string =>
  new RegExp(`"${name}":"(\\w+)"`).exec(text)?.[1] ?? '';

/** The gateway's own routes, called in this process with no socket. */
export class GatewayProbe {
  readonly #harness: IsolationHarness;
  readonly #app: Hono<GatewayEnvironment>;

  constructor(harness: IsolationHarness, metrics: Metrics) {
    this.#harness = harness;
    const { services, runtime, httpAdapter } = harness;
    // The check's HTTP account has a unique name, so the routes would not find it under the standard one.
    const gatewayRuntime: GatewayRuntime = {
      get isReady() {
        return runtime.isReady;
      },
      getHealth: () => runtime.getHealth(),
      findAdapter: (name) => (name === HTTP_ACCOUNT.name ? httpAdapter : undefined),
    };
    this.#app = createGatewayRoutes(services, gatewayRuntime, {
      scrapeMetrics: () => metrics.scrape(),
      close: async () => {},
    });
  }

  /** One service is in both workspaces and another in each alone. All use the same session name, idempotency key and words. */
  async checkApi(): Promise<void> {
    const { fixtures, detector, model } = this.#harness;
    const surface = 'http api';
    const clients: Client[] = [];
    for (const testWorkspace of fixtures.workspaces)
      clients.push(
        await this.#createClient(testWorkspace, 'both', 'member'),
        await this.#createClient(testWorkspace, `member-${testWorkspace.letter}`, 'member'),
      );
    const getMarker = (client: Client): Marker => detector.getMarker(surface, 'an HTTP reply', client, 'user');
    const postChat = (client: Client, body: object, headers: Headers = {}): Promise<GatewayResponse> =>
      this.#requestAndScan(surface, client, '/v1/chat', { session: fixtures.key, ...body }, headers);

    const message = createScriptId();
    const sessions = new Map<Client, string>();
    for (const round of ['first', 'copy']) {
      for (const client of clients) {
        model.registerScript(message, client, round === 'first' ? { reply: getMarker(client).text } : {});
        const response = await postChat(client, { message }, { 'idempotency-key': fixtures.key });
        detector.expectMarker(getMarker(client), response.text);
        sessions.set(client, extractField(response, 'session_id'));
      }
    }
    await this.#harness.forEachParticipant(clients, async (client) => {
      const scriptId = createScriptId();
      for (const [owner, session] of sessions) {
        const modelInput = model.registerScript(scriptId, client, {});
        await postChat(client, { message: scriptId, session, stream: true });
        if (owner === client) detector.expectMarker(getMarker(client), modelInput.history);
      }
      const storedReply = await this.#requestAndScan(
        surface,
        client,
        `/v1/chat/replies/${hash('sha256', fixtures.key, 'hex')}`,
      );
      detector.expectMarker(getMarker(client), storedReply.text);

      const otherWorkspace = fixtures.getOtherWorkspace(client.testWorkspace);
      const counterpart = clients.find(
        ({ testWorkspace, userId }) => testWorkspace === otherWorkspace && userId === client.userId,
      );
      const modelInput = model.registerScript(scriptId, counterpart ?? client, {});
      const completion = { model: 'foyer', user: fixtures.ana, messages: [{ role: 'user', content: scriptId }] };
      const { ok } = await this.#requestAndScan(surface, client, '/v1/chat/completions', completion, {
        'x-workspace': otherWorkspace.id,
      });
      if (counterpart)
        detector.expectMarker(getPromptMarker(this.#harness, otherWorkspace), modelInput.system, surface);
      else if (ok) detector.recordLeak(surface, `X-Workspace let ${client.label} into ${otherWorkspace.label}`);
    });
  }

  async checkAdminApi(): Promise<void> {
    for (const testWorkspace of this.#harness.fixtures.workspaces)
      await this.#probeAdminApi(
        'admin api',
        await this.#createClient(testWorkspace, `owner-${testWorkspace.letter}`, 'owner'),
        '/v1',
      );
  }

  async checkConsole(): Promise<void> {
    const harness = this.#harness;
    for (const owner of harness.fixtures.owners) {
      const token = /#sign-in=(\w+)/.exec(await harness.sendAndScan(owner, '/console'))?.[1];
      const redeemLink = (): Promise<GatewayResponse> =>
        this.#sendRequest('/console/session', { 'x-foyer-console': '' }, { token });
      const session = await redeemLink();
      if ((await redeemLink()).ok)
        harness.detector.recordLeak('console', `the sign-in link of ${owner.label} worked twice`);
      const headers = { cookie: session.cookie, 'x-foyer-console': extractField(session, 'proof') };
      // The console shows no chat, not even the Owner's own.
      await this.#probeAdminApi('console', { ...owner, chatId: '', headers }, '/console/api');
    }
  }

  /** Scrapes `/metrics` with an operator key, and checks that a workspace's key is rejected. */
  async scrapeMetrics(): Promise<string> {
    const { fixtures, detector, services } = this.#harness;
    const client = await this.#createClient(fixtures.workspaces[0], 'scraper', 'owner');
    if ((await this.#sendRequest('/metrics', client.headers)).ok)
      detector.recordLeak('metrics', `${client.label} could read the metrics`);
    const key = createRandomId(52);
    const now = services.clock.now();
    // Inserted without `key.create`, so that its id carries the run's tag and it soon expires, even if this process is killed.
    const row = {
      key_id: `${fixtures.tag}.operator`,
      key_hash: hashToken(key),
      user_id: OPERATOR_ACTOR,
      created_at: now,
    };
    await services.store.write((tx) =>
      tx.apiKeys.add({ ...row, tenant: DEPLOYMENT_TENANT, expires_at: now + OPERATOR_KEY_TTL_MS }),
    );
    return (await this.#sendRequest('/metrics', { authorization: `Bearer ${key}` })).text;
  }

  /** Calls every read-only operation on both workspaces, and several mutations on the other workspace. */
  async #probeAdminApi(surface: string, client: Client, base: string): Promise<void> {
    const harness = this.#harness;
    const { fixtures, detector } = harness;
    const { testWorkspace, userId } = client;
    const otherWorkspace = fixtures.getOtherWorkspace(testWorkspace);
    const callOperation = async (name: string, input: Record<string, unknown>): Promise<string> => {
      const { ok, text } = await this.#requestAndScan(surface, client, `${base}/admin/${name}`, input);
      if (
        ok &&
        (input.workspace === otherWorkspace.id ||
          text.includes(otherWorkspace.id) ||
          text.includes(otherWorkspace.tenant))
      )
        detector.recordLeak(surface, `${name} gave ${client.label} access to ${otherWorkspace.label}`);
      return text;
    };
    const buildInput = ({ input }: Operation, { id }: TestWorkspace): Record<string, unknown> => {
      const knownFields = { workspace: id, id, user: userId, users: [fixtures.ana, fixtures.ben] };
      return Object.fromEntries(Object.entries(knownFields).filter(([field]) => field in input.shape));
    };
    const readOnlyOperations = OPERATIONS.filter(({ readOnly }) => readOnly);
    const readAll = async (target: TestWorkspace): Promise<string> =>
      (
        await Promise.all(
          readOnlyOperations.map((operation) => callOperation(operation.name, buildInput(operation, target))),
        )
      ).join('\n');

    const ownResults = await readAll(testWorkspace);
    for (const marker of [getPromptMarker(harness, testWorkspace), getDocumentNameMarker(harness, testWorkspace)])
      detector.expectMarker(marker, ownResults, surface);
    await readAll(otherWorkspace);
    const workspace = otherWorkspace.id;
    await callOperation('workspace.export', { workspace });
    await callOperation('knowledge.remove', { workspace, name: fixtures.key });
    await callOperation('workspace.config', { workspace, set: { display_name: fixtures.key } });
    await callOperation('identity.assign', { workspace, user: fixtures.ana, role: 'guest' });
  }

  async #createClient(testWorkspace: TestWorkspace, name: string, role: Role): Promise<Client> {
    const { fixtures } = this.#harness;
    const user = `${fixtures.tag}-${name.toLowerCase()}`;
    const { key } = await this.#harness.runOperation(createKey, { workspace: testWorkspace.id, user, role });
    const label = `the API key ${name} of ${testWorkspace.label}`;
    return {
      ...fixtures.createParticipant(testWorkspace, '', user),
      label,
      headers: { authorization: `Bearer ${key}` },
    };
  }

  async #requestAndScan(
    surface: string,
    client: Client,
    path: string,
    body?: object,
    headers: Headers = {},
  ): Promise<GatewayResponse> {
    const response = await this.#sendRequest(path, { ...client.headers, ...headers }, body);
    this.#harness.detector.scanText(client, response.text, surface);
    return response;
  }

  async #sendRequest(path: string, headers: Headers, body?: object): Promise<GatewayResponse> {
    const { signal } = this.#harness;
    signal.throwIfAborted();
    const init = { headers, signal, ...(body && { method: 'POST', body: JSON.stringify(body) }) };
    const response = await this.#app.fetch(new Request(GATEWAY_ORIGIN + path, init), {});
    const cookie = response.headers.get('set-cookie')?.split(';')[0] ?? '';
    return { ok: response.ok, text: await response.text(), cookie };
  }
}
