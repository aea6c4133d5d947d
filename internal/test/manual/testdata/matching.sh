recorded
ln -s my-app the-recorded-build
