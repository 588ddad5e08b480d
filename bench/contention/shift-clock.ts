/** Preloaded into the server: each SIGUSR2 steps its wall clock back ten minutes, and leaves the system's alone. */
const readSystemTime = Date.now;
let offsetMs = 0;
Date.now = () => readSystemTime() - offsetMs;
process.on('SIGUSR2', () => {
  offsetMs += 600_000;
});
