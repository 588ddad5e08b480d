import { isIP, isIPv6 } from 'node:net';
import { type Dispatcher, Pool } from 'undici';
import { createDispatcher } from '../../common/http-dispatcher.ts';
import { ToolError } from '../../contracts/tool.ts';
import type { Network } from './network.ts';

/**
 * Each connection resolves its hostname once, checks every address, and connects to those addresses only.
 * A proxy is asked to tunnel to a checked address, never to the hostname, which it could resolve differently.
 */
export function createGuardedDispatcher(network: Network, signal: AbortSignal): Dispatcher {
  async function resolveAllowedAddresses(hostname: string): Promise<string[]> {
    const addresses = isIP(hostname) ? [hostname] : await network.resolveHostname(hostname);
    signal.throwIfAborted();
    if (addresses.length > 0 && addresses.every((address) => network.isAddressAllowed(address))) return addresses;
    // Unknown and private hostnames get the same message, so that internal names cannot be enumerated.
    throw new ToolError(`${hostname} is unknown or not a public address. Only public sites can be fetched.`);
  }

  /** The client that undici sends `CONNECT` requests through. TLS still verifies the original hostname. */
  class ProxyClient extends Pool {
    override async connect(options: Dispatcher.ConnectOptions): Promise<Dispatcher.ConnectData> {
      const portIndex = options.path.lastIndexOf(':');
      const hostname = options.path.slice(0, portIndex).replace(/^\[(.*)\]$/, '$1');
      for (const address of await resolveAllowedAddresses(hostname)) {
        const path = (isIPv6(address) ? `[${address}]` : address) + options.path.slice(portIndex);
        const tunnel = await super.connect({ ...options, path, headers: { ...options.headers, host: path } });
        if (tunnel.statusCode === 200) return tunnel;
        tunnel.socket.on('error', () => {}).destroy();
      }
      throw new ToolError(`The proxy did not open a connection to ${hostname}.`);
    }
  }

  return createDispatcher(network.proxy, {
    proxyTunnel: true,
    clientFactory: (origin, options) => new ProxyClient(origin, options),
    connect(options, callback) {
      resolveAllowedAddresses(options.hostname)
        .then((addresses) => network.createConnector(addresses)(options, callback))
        .catch((error) => callback(error, null));
    },
  });
}
