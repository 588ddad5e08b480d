import { Resolver } from 'node:dns/promises';
import { isIP, type LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import { buildConnector } from 'undici';
import type { ProxySettings } from '../../common/proxy.ts';

/** The DNS resolver, address policy and connector of `http_fetch`. */
export interface Network {
  /** All addresses of `hostname`; empty if it does not resolve. */
  resolveHostname(hostname: string): Promise<string[]>;
  isAddressAllowed(address: string): boolean;
  /** Opens connections to these addresses and no others. */
  createConnector(addresses: string[]): buildConnector.connector;
  proxy?: ProxySettings;
}

export const PUBLIC_NETWORK: Network = {
  // Not `dns.lookup`: a few slow lookups would exhaust the thread pool that the whole process shares.
  async resolveHostname(hostname) {
    const resolver = new Resolver({ timeout: 2500, tries: 2 });
    const answers = await Promise.allSettled([resolver.resolve4(hostname), resolver.resolve6(hostname)]);
    return answers.flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []));
  },
  isAddressAllowed: isPublicAddress,
  createConnector(addresses) {
    const lookupResults = addresses.map((address) => ({ address, family: isIP(address) }));
    const lookup: LookupFunction = (_name, _options, callback) => process.nextTick(callback, null, lookupResults);
    return buildConnector({ lookup, autoSelectFamily: true });
  },
};

/** Azure's host agent, an internal service with an address in the public range. */
const AZURE_HOST_AGENT_ADDRESS = '168.63.129.16';

/** Whether an IP address is on the public internet. Anything that is not an IP address is not. */
export function isPublicAddress(text: string): boolean {
  if (ipaddr.IPv4.isValidFourPartDecimal(text))
    return text !== AZURE_HOST_AGENT_ADDRESS && ipaddr.parse(text).range() === 'unicast';
  if (!ipaddr.IPv6.isValid(text)) return false;
  const address = ipaddr.IPv6.parse(text);
  const isInRange = (range: string): boolean => address.match(ipaddr.IPv6.parseCIDR(range));
  // IPv4-mapped and NAT64 addresses lead to the IPv4 address in their last four bytes.
  if (isInRange('::ffff:0:0/96') || isInRange('64:ff9b::/96')) {
    return isPublicAddress(address.toByteArray().slice(12).join('.'));
  }
  return isInRange('2000::/3') && address.range() === 'unicast';
}
