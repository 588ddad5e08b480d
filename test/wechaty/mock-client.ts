import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { Toml } from '../../testing/temp-deployment.ts';

export const ROOM = '5550001@chatroom';
export const BOT_NAME = 'Foyer (test)';

export interface SentText {
  to: string;
  text: string;
  mentionIdList: string[];
}

export interface WechatyMessageOptions {
  name?: string;
  official?: boolean;
  inRoom?: boolean;
  mentions?: string[];
  /** Wechaty's message type. Defaults to text. */
  type?: number;
  /** The payload of a link, location, mini program or contact card. */
  card?: object;
  file?: { name: string; base64: string };
}

/** Simulates WeChat for one account. It controls the most recently connected `remote-mock-puppet.cjs`. */
export class MockWechatyClient {
  readonly sent: SentText[] = [];
  onSent: (sent: SentText) => void = (sent) => void this.sent.push(sent);
  selfId = 'wxid_bot';
  /** When false, a puppet that starts shows a QR code and waits. */
  autoLogin = true;
  readonly #server = createServer({ noDelay: true }, (socket) => this.#handleConnection(socket));
  #socket: Socket | undefined;
  #pendingCommands: object[] = [];
  #messageCount = 0;

  static async start(): Promise<MockWechatyClient> {
    const client = new MockWechatyClient();
    await once(client.#server.listen(0, '127.0.0.1'), 'listening');
    return client;
  }

  getAccountConfig(token = 'TEST_puppet_token'): Toml {
    const { port } = this.#server.address() as AddressInfo;
    const puppet = fileURLToPath(new URL('remote-mock-puppet.cjs', import.meta.url));
    return { type: 'wechaty', puppet, puppet_options: { port, token } };
  }

  /** Returns a function that delivers the message again. */
  sendMessage(
    from: string,
    text: string,
    { name = 'Someone', official, inRoom, mentions = [], ...rest }: WechatyMessageOptions = {},
  ) {
    const destination = inRoom ? { roomId: ROOM, mentionIdList: mentions } : { listenerId: this.selfId };
    const message = { id: `m${++this.#messageCount}`, talkerId: from, text, ...destination, ...rest };
    const deliver = (): void => this.#sendCommand({ contact: { id: from, name, type: official ? 2 : 1 }, message });
    deliver();
    return deliver;
  }

  getTextsTo(id: string): string[] {
    return this.sent.filter(({ to }) => to === id).map(({ text }) => text);
  }

  logIn(): void {
    const room = { id: ROOM, memberIdList: [this.selfId] };
    this.#sendCommand({ contact: { id: this.selfId, name: BOT_NAME }, room, login: this.selfId });
  }

  logOut(): void {
    this.#sendCommand({ logout: true });
    this.#socket = undefined;
  }

  async close(): Promise<void> {
    this.#socket?.destroy();
    this.#server.close();
  }

  #handleConnection(socket: Socket): void {
    this.#socket = socket;
    createInterface(socket)
      .on('error', () => {})
      .on('line', (line) => this.onSent(JSON.parse(line)));
    if (this.autoLogin) this.logIn();
    else this.#sendCommand({ scan: 'https://login.example/l/abc==' });
    for (const command of this.#pendingCommands.splice(0)) this.#sendCommand(command);
  }

  #sendCommand(command: object): void {
    if (this.#socket?.writable) this.#socket.write(`${JSON.stringify(command)}\n`);
    else this.#pendingCommands.push(command);
  }
}
