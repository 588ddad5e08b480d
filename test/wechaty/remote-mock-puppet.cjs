// Wechaty's mock puppet, controlled by mock-client.ts over a loopback socket so that it can run in another process.
const { once } = require('node:events');
const { connect } = require('node:net');
const { createInterface } = require('node:readline');
const { createRequire } = require('node:module');
const { PuppetMock } = require('wechaty-puppet-mock');

const { FileBox } = createRequire(require.resolve('wechaty'))('file-box');
const TEXT = 7;

exports.default = class RemoteMockPuppet extends PuppetMock {
  #socket;
  #sentCount = 0;

  async onStart() {
    if (this.options.token?.endsWith('revoked')) throw new Error(`the token ${this.options.token} is not valid`);
    await super.onStart();
    this.#socket = connect({ host: '127.0.0.1', port: this.options.port, noDelay: true });
    await once(this.#socket, 'connect');
    createInterface(this.#socket)
      .on('error', () => {})
      .on('line', (line) => this.#handleCommand(JSON.parse(line)));
  }

  async onStop() {
    this.#socket?.end();
    await super.onStop();
  }

  // The base class treats every id that contains `@` as a room id.
  async messageSendText(to, text, mentionIdList = []) {
    if (!this.isLoggedIn) throw new Error('not logged in');
    const inRoom = this.mocker.cacheRoomPayload.has(to);
    if (!inRoom) this.mocker.contactPayload(to);
    this.#socket.write(`${JSON.stringify({ to, text, mentionIdList })}\n`);
    const where = inRoom ? { roomId: to, mentionIdList } : { listenerId: to };
    this.#deliver({ id: `${this.id}-${this.#sentCount++}`, talkerId: this.currentUserId, text, ...where });
  }

  async messageUrl(id) {
    return this.#getCard(id);
  }

  async messageLocation(id) {
    return this.#getCard(id);
  }

  async messageMiniProgram(id) {
    return this.#getCard(id);
  }

  async messageContact(id) {
    return this.#getCard(id).contactId;
  }

  #getCard(id) {
    const { card } = this.mocker.cacheMessagePayload.get(id);
    if (!card) throw new Error('not supported');
    return card;
  }

  #handleCommand({ contact, room, login, logout, scan, message }) {
    if (contact && !this.mocker.cacheContactPayload.has(contact.id)) this.mocker.createContact(contact);
    if (room) this.mocker.createRoom(room);
    if (login) this.login(login);
    if (logout) this.wrapAsync(this.logout());
    if (scan) this.mocker.scan(scan);
    if (message) this.#deliver(message);
  }

  #deliver({ file, ...payload }) {
    if (file) this.mocker.cacheFileBoxPayload.set(payload.id, FileBox.fromBase64(file.base64, file.name).toJSON());
    this.mocker.cacheMessagePayload.set(payload.id, { type: TEXT, timestamp: Date.now(), ...payload });
    this.emit('message', { messageId: payload.id });
  }
};
