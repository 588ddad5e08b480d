import { defineConfig } from 'vite';

export default defineConfig({
  // Relative addresses, for a reverse proxy's path prefix.
  base: './',
  build: { outDir: '../dist/console', emptyOutDir: true, modulePreload: false },
});
