"""What every other package uses: arrays, labels, options, errors and the profile. None of it needs a device."""
