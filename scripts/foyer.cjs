#!/usr/bin/env node
// Copied to dist/bin/foyer.cjs. The compile cache only covers modules loaded after this call.
// Node's default directory is in the shared temporary directory, where another user could plant compiled code.
const { HOME, NODE_COMPILE_CACHE } = process.env;
if (HOME && !NODE_COMPILE_CACHE) require('node:module').enableCompileCache(`${HOME}/.cache/foyer`);
void import('./command.js');
