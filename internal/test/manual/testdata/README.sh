mkdir examples
cp -r "$REPO/examples/pricing" examples
