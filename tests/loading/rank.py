"""A job of three epochs. Rank 0 prints the ranks' ids and each global batch, and saves the state.

The ranks are forked, so that PyTorch is imported once.
"""

import json
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

from tfds_ingest import Dataset, ImageDecoder, Loader

data_dir, meeting = map(Path, sys.argv[1:3])
hang_at, *workers = map(int, sys.argv[3:])
world_size = len(workers)
rank = next((rank for rank in range(1, world_size) if not os.fork()), 0)
decoders = {"image": ImageDecoder(6, scale=(0.1, 0.9), flip=True)}
data = Dataset("numbered", "train", decoders=decoders, data_dir=data_dir)
loader = Loader(data, 12 // world_size, shuffle=True, framework="torch", workers=workers[rank])
dist.init_process_group("gloo", init_method=meeting.as_uri(), rank=rank, world_size=world_size)
checkpoint = meeting.with_name("state.json")
if checkpoint.exists():
    loader.load_state_dict(json.loads(checkpoint.read_text()))


def gathered(tensor):
    parts = [torch.empty_like(tensor) for _ in range(world_size)]
    dist.all_gather(parts, tensor)
    return torch.cat(parts).tolist()


processes = gathered(torch.tensor([os.getpid()]))
if rank == 0:
    print(processes, flush=True)
steps = 0
while loader.epoch < 3:
    for batch in loader:
        seen = [gathered(batch["index"]), gathered(batch["image"])]
        if rank == 0:
            checkpoint.write_text(json.dumps(loader.state_dict()))
            print(json.dumps(seen), flush=True)
        if (steps := steps + 1) == hang_at:
            time.sleep(600)
dist.destroy_process_group()
