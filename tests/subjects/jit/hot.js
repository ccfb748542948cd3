// Usage: node hot.js SECONDS
function churn(count) {
  let total = 0;
  for (let i = 0; i < count; i++) total = (total * 31 + i) | 0;
  return total;
}

const end = process.cpuUsage().user + process.argv[2] * 1e6;
while (process.cpuUsage().user < end) churn(200000);
