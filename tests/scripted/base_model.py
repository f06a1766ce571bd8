"""A base model for `lora` that trains in a moment: two small layers of random weights, and a vocabulary of words."""

from tests.needs import need_lora

WORDS = "About: Note: The the is in kettle ladder passport attic. shed. safe. attic shed safe Where? What? word remote"


def save_base_model(folder):
    need_lora()
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    vocabulary = {word: number for number, word in enumerate(["<end>", "<unknown>", *WORDS.split()])}
    words = Tokenizer(models.WordLevel(vocabulary, unk_token="<unknown>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>").save_pretrained(folder)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    torch.manual_seed(0)
    config = transformers.LlamaConfig(vocab_size=len(vocabulary), initializer_range=0.1, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return str(folder)
