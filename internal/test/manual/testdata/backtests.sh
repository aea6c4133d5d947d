history
cp pricing.dvl refactored.dvl
