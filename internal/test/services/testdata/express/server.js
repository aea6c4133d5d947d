const crypto = require("node:crypto");
const compression = require("compression");
const express = require("express");
const redis = require("./redis");

const app = express();
app.use(compression());
app.use(express.static(`${__dirname}/public`));
app.use((req, res, next) => {
  res.set("X-Request-Id", crypto.randomUUID());
  next();
});
app.use("/api", require("./api"));
app.use("/partner", require("./partner"));
app.use(require("./pages"));
redis.connect().then(() => app.listen(process.env.PORT, "127.0.0.1"));
