#error the host device does not support floats of 8 bits or fewer
