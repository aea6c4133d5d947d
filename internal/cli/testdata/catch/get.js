// Calls each URL with fetch, and then with http or https.
const get = (url) => new Promise((resolve, reject) => {
  require(url.split(':')[0]).get(url, (response) => resolve(require('stream/consumers').text(response))).on('error', reject);
});
(async () => {
  for (const url of process.argv.slice(2)) {
    await (await fetch(url)).text();
    process.stdout.write(await get(url));
  }
})().catch((error) => console.log('failed:', error.cause?.code ?? error.code));
