// Prints each argument, in Unix milliseconds, in the usual formats.
for (const arg of process.argv.slice(2)) {
  const d = new Date(Number(arg));
  console.log([
    d.toISOString(), d.toString(), d.toUTCString(), d.toDateString(), d.toTimeString(), d.getTime() / 1000,
    encodeURIComponent(d.toISOString()), encodeURIComponent(d.toString()),
    ...["en-US", "en-GB", "de-DE", "sv-SE", "ja-JP"].flatMap((l) => [d.toLocaleString(l), d.toLocaleDateString(l)]),
    d.toLocaleTimeString("en-US"),
    ...["en-US", "en-GB"].flatMap((l) => [
      d.toLocaleString(l, { dateStyle: "medium", timeStyle: "medium" }),
      d.toLocaleString(l, { dateStyle: "long", timeStyle: "short" }),
      d.toLocaleString(l, { dateStyle: "full", timeStyle: "long" }),
    ]),
  ].join("\t"));
}
