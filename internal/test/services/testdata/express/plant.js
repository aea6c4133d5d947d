module.exports = (name) => (process.env.PLANT ?? "").split(",").includes(name);
