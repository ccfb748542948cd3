// Usage: node many_functions.js FUNCTIONS
// Makes that many functions and runs each until it is optimized, as a large application would.
let sum = 0;
for (let number = 0; number < process.argv[2]; number++) {
  const made = new Function("count", `let total = ${number};
    for (let i = 0; i < count; i++) total = (total * 31 + i) | 0;
    return total;`);
  for (let round = 0; round < 20; round++) sum ^= made(20000);
}
