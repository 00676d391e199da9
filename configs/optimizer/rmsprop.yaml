# @package refine.optimizer
_target_: torch.optim.RMSprop
