// The files that `turnleaf setup` of release 0.2.0 wrote name this path, and opencode does not start without it.
export * from "../plugins/opencode/index.js";
