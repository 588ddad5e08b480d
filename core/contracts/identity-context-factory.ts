import type { IdentityContext, IdentityFields } from './identity-context.ts';

/** A private field is lost by spreading or cloning and cannot appear in a literal, so it identifies genuine contexts. */
class ContextBrand {
  readonly #isBranded = true;

  static hasBrand(value: object): boolean {
    return #isBranded in value && value.#isBranded;
  }
}

export type { ContextBrand };

/** Whether `createIdentityContext` returned `value`. */
export function isIdentityContext(value: unknown): value is IdentityContext {
  return typeof value === 'object' && value !== null && ContextBrand.hasBrand(value);
}

/** Creates a frozen, branded context. Only `core/identity/resolver.ts` may import this, which the linter enforces. */
export function createIdentityContext(fields: IdentityFields): IdentityContext {
  for (const part of [fields.audience, fields.metadata, fields.preferences]) Object.freeze(part);
  return Object.freeze(Object.assign(new ContextBrand(), fields)) as IdentityContext;
}
