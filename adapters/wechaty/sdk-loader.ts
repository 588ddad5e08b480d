import { createRequire } from 'node:module';
import { join } from 'node:path';
import { FoyerError } from '../../core/common/errors.ts';
import type { Sdk } from './sdk.ts';

interface WechatyModule {
  WechatyBuilder: Pick<Sdk, 'build'>;
  log: { level(name: string): unknown };
}

interface QrcodeModule {
  toString(content: string, options: object): Promise<string>;
}

/** Foyer handles these process events itself. */
const PROCESS_EVENTS = ['uncaughtException', 'unhandledRejection', 'SIGINT', 'SIGTERM', 'SIGHUP'];

function resolveModule(name: string, parentFiles: readonly (string | undefined)[]): string | undefined {
  for (const file of parentFiles) {
    try {
      if (file) return createRequire(file).resolve(name);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw error;
    }
  }
  return undefined;
}

/** With `WECHATY_LOG=verbose`, loading Wechaty adds handlers that would swallow a crash. */
function loadWithoutProcessHandlers<T>(load: () => T): T {
  const emitter: NodeJS.EventEmitter = process;
  const existingListeners = new Set(PROCESS_EVENTS.flatMap((event) => emitter.listeners(event)));
  try {
    return load();
  } finally {
    for (const event of PROCESS_EVENTS) {
      for (const listener of emitter.listeners(event))
        if (!existingListeners.has(listener)) emitter.off(event, listener as () => void);
    }
  }
}

/** Resolves from the working directory, then from Foyer's installation. `wechaty` is first resolved from the puppet. */
export function loadSdk(account: string, puppet: string): Sdk {
  const parentFiles = [join(process.cwd(), 'package.json'), import.meta.url];
  const puppetFile = resolveModule(puppet, parentFiles);
  const wechatyFile = resolveModule('wechaty', [puppetFile, ...parentFiles]);
  if (!puppetFile || !wechatyFile) {
    const missing = [...(wechatyFile ? [] : ['wechaty']), ...(puppetFile ? [] : [puppet])];
    const cause = `channels.${account} needs ${missing.join(' and ')}, which Foyer does not install`;
    throw new FoyerError('wechaty_missing', `${cause}. In ${process.cwd()}, run: npm install ${missing.join(' ')}`);
  }
  const require = createRequire(wechatyFile);
  return loadWithoutProcessHandlers(() => {
    const { WechatyBuilder, log }: WechatyModule = require(wechatyFile);
    // Wechaty's log prints contact ids to the console.
    if (!process.env.WECHATY_LOG) log.level('silent');
    const Puppet: unknown = require(puppetFile).default;
    if (typeof Puppet !== 'function') {
      throw new FoyerError('wechaty_not_a_puppet', `channels.${account}.puppet: ${puppet} exports no Wechaty puppet`);
    }
    // `qrcode` is a dependency of Wechaty's `file-box`.
    const loadQrcode = (): QrcodeModule => createRequire(require.resolve('file-box'))('qrcode');
    return {
      build: (options) => WechatyBuilder.build(options),
      Puppet: Puppet as Sdk['Puppet'],
      renderQrCode: async (content) => loadQrcode().toString(content, { type: 'terminal', small: true }),
    };
  });
}
