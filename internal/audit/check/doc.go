// Package check gives the verdict on a log, on one run and on a registry. The commands and the viewer both
// show its reports, and decide nothing themselves.
//
// Start with [Log]. Its [Report] has an [Aspect] each for the chain, the attachments, the seals and the registry.
// An aspect is a list of [Finding] values, each a fact with its outcome and its wording. The outcome of an aspect
// follows from its findings, and the verdict follows from the aspects.
//
// [Run] checks one run's attachments as Log does, and [Registry] checks a registry on its own.
package check
