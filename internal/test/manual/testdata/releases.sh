cp pricing.dvl refactored.dvl
