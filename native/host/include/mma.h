#error the host device does not support tensor cores (mma.h)
